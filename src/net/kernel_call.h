/* System calls on the path of each request. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

/*
 * In a program with threads, libc's socket calls are cancellation points, which cost two atomic
 * operations each. The address sanitizer checks buffers only in libc's.
 */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define KERNEL(call, ...) call(__VA_ARGS__)
#else
#define KERNEL(call, ...) syscall(SYS_##call, __VA_ARGS__)
#endif
