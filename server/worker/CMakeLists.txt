# Each folder uses only those before it.
foreach(folder diagnostics targets compile incremental process)
  add_subdirectory(${folder})
endforeach()
