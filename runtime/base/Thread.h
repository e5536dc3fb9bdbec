// How the runtime's optional parts start a thread.
#pragma once

#include <csignal>
#include <initializer_list>
#include <pthread.h>

namespace tensmith::runtime {

/// As pthread_create, but the thread leaves the application's signals to the application's threads.
inline int startThread(pthread_t &thread, void *(*run)(void *), void *argument) {
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF})
    sigdelset(&blocked, own);
  // A thread inherits its creator's mask.
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  int error = pthread_create(&thread, nullptr, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return error;
}

} // namespace tensmith::runtime
