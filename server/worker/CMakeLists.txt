# Each folder uses only those before it.
foreach(folder diagnostics targets compile incremental search process)
  add_subdirectory(${folder})
endforeach()
