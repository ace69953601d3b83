# No test depends on Kompute's speed on the host, and optimising it takes most of its build.
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG" CACHE STRING "")
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
# Most of the rest goes on reading vulkan.hpp, which this does once for each library and not for each file.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
