# Android 10 and later, with the NDK that ANDROID_NDK_ROOT names.
set(ANDROID_ABI arm64-v8a CACHE STRING "")
set(ANDROID_PLATFORM android-29 CACHE STRING "")
include($ENV{ANDROID_NDK_ROOT}/build/cmake/android.toolchain.cmake)
set(TENSMITH_CUDA OFF CACHE BOOL "")
