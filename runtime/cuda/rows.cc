// The part of Sequence that launches the kernels of runtime/cuda/device/scan.cuh and order.cuh.
#include <algorithm>

#include "runtime/cuda/sequence.h"

namespace opc::rt::cuda {
namespace {

using device::Ordering;
using device::Rows;
using device::Scanning;

int64_t piecesOf(int64_t count, int64_t piece) { return (count + piece - 1) / piece; }

}  // namespace

Rows Sequence::rowsOf(int buffer, int gate) const {
  const Tensor& tensor = tensors_.all[buffer];
  if (batch_.count == 0 || std::count(tensor.sizes.begin(), tensor.sizes.end(), 0) > 0) return {};
  Rows rows{};
  rows.data = tensor.data;
  rows.length = tensor.sizes.back();
  rows.perElement = tensor.sizes.front() * tensor.strides.front() / rows.length;
  rows.count = rows.perElement * (tensor.batched ? batch_.count : 1);
  rows.faults = gate == kUngated ? nullptr : faults_;
  rows.stages = gate;
  return rows;
}

void Sequence::scan(const char* kernel, int buffer, bool backward, int gate) {
  Scanning scan{};
  scan.rows = rowsOf(buffer, gate);
  if (scan.rows.count == 0) return;
  const int64_t length = scan.rows.length;
  scan.backward = backward ? 1 : 0;
  scan.parts = 1;
  const int64_t rowsInBlock = std::max<int64_t>(Scanning::kTile / length, 1);
  scan.span = rowsInBlock * length;
  // Few long rows are cut into parts, so that there are enough blocks.
  const int64_t tiles = piecesOf(length, Scanning::kTile);
  if (const int64_t parts = std::min<int64_t>(tiles, Scanning::kMostParts / scan.rows.count); parts > 1) {
    scan.span = piecesOf(tiles, parts) * Scanning::kTile;
    scan.parts = piecesOf(length, scan.span);
  }
  const auto blocks = static_cast<double>(piecesOf(scan.rows.count, rowsInBlock) * scan.parts);
  if (scan.parts > 1) {
    scan.totals = queue_.scratch(blocks * Scanning::kStateBytes);
    scan.onlyTotals = 1;
    enqueue(kernel, blocks, Rows::kThreads, scan);
    scan.onlyTotals = 0;
  }
  enqueue(kernel, blocks, Rows::kThreads, scan);
}

void Sequence::order(int buffer, int64_t count, int gate) {
  Ordering order{};
  order.rows = rowsOf(buffer, gate);
  if (order.rows.count == 0 || count == 0) return;
  const int64_t length = order.rows.length;
  order.count = count;
  order.width = 1;
  while (order.width < std::min<int64_t>(length, Ordering::kTile)) order.width *= 2;
  const int64_t runs = piecesOf(length, order.width);
  order.stride = std::min(length, runs * std::min<int64_t>(count, order.width));
  const double bytes = static_cast<double>(order.rows.count * order.stride) * Ordering::kEntryBytes;
  order.to = runs > 1 ? queue_.scratch(bytes) : nullptr;
  void* spare = runs > 2 ? queue_.scratch(bytes) : nullptr;
  const int64_t blocks = piecesOf(order.rows.count, Ordering::kTile / order.width) * runs;
  enqueue("opc_order_runs", static_cast<double>(blocks), Rows::kThreads, order);
  for (; order.width < length; order.width *= 2) {
    order.from = order.to;
    std::swap(order.to, spare);
    const int64_t threads = order.rows.count * piecesOf(length, 2 * order.width) *
                            piecesOf(std::min<int64_t>(count, 2 * order.width), Ordering::kOwn);
    enqueue("opc_order_merge", static_cast<double>(piecesOf(threads, Rows::kThreads)), Rows::kThreads, order);
  }
}

}  // namespace opc::rt::cuda
