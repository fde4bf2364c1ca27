/* What a host lends to a call. Fields are only ever added, at the end; `size` tells which ones the host knows. */
#ifndef OPC_RUNTIME_CONTEXT_H
#define OPC_RUNTIME_CONTEXT_H

#include <stddef.h>
#include <stdint.h>

/* Any function may be null: the library then uses its own allocator or threads. */
typedef struct opc_context {
  uint32_t size; /* sizeof(opc_context) as the host was compiled */
  void* user;    /* the first argument of the functions below */
  /* Scratch memory, aligned to 64 bytes. Null means that there is none. Called only on the calling thread. */
  void* (*allocate)(void* user, size_t bytes);
  void (*release)(void* user, void* memory);
  /* Calls task(closure, i) for every i from 0 to below count, on any threads, and returns when all have. */
  void (*parallel_for)(void* user, int64_t count, void (*task)(void* closure, int64_t i), void* closure);
  int32_t threads; /* how many threads parallel_for has */
  void* stream;    /* for devices other than the CPU */
} opc_context;

#endif
