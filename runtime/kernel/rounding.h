// Include this before anything else: it holds for all that follows.
//
// GCC fuses a product into a sum wherever it happens to see both, and so differently in a loop's whole vectors and in
// its partial ones. On x86 the address of the output decides which an element gets. So there, only mulAdd fuses.
#ifndef OPC_RUNTIME_KERNEL_ROUNDING_H
#define OPC_RUNTIME_KERNEL_ROUNDING_H

#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#endif

#endif
