# No test depends on Kompute's speed on the host, and optimising it takes most of its build.
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG" CACHE STRING "")
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
