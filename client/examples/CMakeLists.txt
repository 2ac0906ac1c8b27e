# A project of its own, built against an installed Kiln:
#   cmake -S client/examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(KilnExamples LANGUAGES CXX)

find_package(Kiln REQUIRED)

add_executable(compile_file compile_file.cc)
target_link_libraries(compile_file PRIVATE Kiln::client)
