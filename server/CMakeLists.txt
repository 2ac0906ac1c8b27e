add_subdirectory(job)
add_subdirectory(passes)
add_subdirectory(worker)
add_subdirectory(daemon)
