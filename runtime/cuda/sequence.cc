#include "runtime/cuda/sequence.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace opc::rt::cuda {
namespace {

constexpr unsigned kThreads = 256;
constexpr int64_t kFewKeys = 1024;
constexpr double kKeysInTile = 1024;
constexpr double kMostTiles = 1024;
constexpr double kLoopsPerProcessor = 256;
constexpr double kLongestPlainSum = 128;  // rows that a team adds up without compensation

template <class T>
void append(const T* items, size_t count, std::vector<int64_t>& words) {
  const size_t start = words.size();
  words.resize(start + std::max<size_t>(count, 1) * sizeof(T) / 8);
  if (count > 0) std::memcpy(&words[start], items, count * sizeof(T));
}

template <class Sizes>
double productOf(const Sizes& sizes) {
  double product = 1;
  for (const int64_t size : sizes) product *= static_cast<double>(size);
  return product;
}

double blocksFor(int64_t threads) { return std::ceil(static_cast<double>(threads) / kThreads); }

}  // namespace

Sequence::Sequence(const Launch& call, Module& module, int buffers, int sizes, int moreSizes, int attributes)
    : call_(call),
      gathering_(call.gathering),
      queue_(gathering_ != nullptr ? gathering_->queue() : ownQueue_.emplace(call, module)),
      host_(call),
      hostOperands_(static_cast<size_t>(buffers)),
      sizes_(call.sizes, call.sizes + sizes),
      attributes_(call.attributes, call.attributes + attributes) {
  sizes_.resize(sizes_.size() + static_cast<size_t>(moreSizes));
  host_.operands = hostOperands_.data();
  host_.sizes = sizes_.data();
  tensors_.all.resize(hostOperands_.size());
  for (int axis = call.batchRank; axis-- > 0;) tensors_.batchSizes.push_back(call.batchSizes[axis]);
}

void Sequence::fetch(int input, size_t bytes) {
  fetched_.resize(hostOperands_.size());
  hostOperands_[input].data = &fetched_[input];
  if (gathering_ != nullptr) return gathering_->fetch(&fetched_[input], call_.operands[input].data, bytes);
  queue_.read(&fetched_[input], call_.operands[input].data, bytes);
}

int64_t Sequence::read(const int64_t* onDevice) {
  int64_t value = 0;
  queue_.read(&value, onDevice, sizeof(value));
  return value;
}

const int64_t* Sequence::upload(const void* items, size_t count) {
  if (gathering_ != nullptr) return gathering_->upload(items, count);
  auto* const copy = static_cast<long long*>(queue_.scratch(8 * static_cast<double>(count)));
  for (size_t done = 0; done < count; done += device::Filling::kWords) {
    device::Filling filling{
        copy + done, static_cast<long long>(std::min<size_t>(count - done, device::Filling::kWords)), {}};
    std::memcpy(filling.words, static_cast<const char*>(items) + 8 * done, 8 * static_cast<size_t>(filling.count));
    enqueue("opc_fill", 1, device::Filling::kWords, filling);
  }
  return reinterpret_cast<const int64_t*>(copy);
}

void Sequence::copyList(int attribute, size_t itemBytes) {
  auto& list = attributes_[attribute].list;
  list.items = upload(list.items, static_cast<size_t>(list.length) * itemBytes / 8);
}

void Sequence::addArgument(int buffer, bool batched, int elementBytes, Sizes sizes) {
  const Operand& operand = call_.operands[buffer];
  Tensor& tensor = tensors_.all[buffer];
  tensor = {static_cast<char*>(operand.data),
            elementBytes,
            batched,
            {},
            sizes,
            {operand.strides, operand.strides + sizes.size()}};
  double elements = productOf(sizes);
  for (int axis = call_.batchRank; batched && axis-- > 0;) {
    tensor.batchStrides.push_back(operand.batchStrides[axis]);
    if (operand.batchStrides[axis] != 0) elements *= static_cast<double>(call_.batchSizes[axis]);
  }
  argumentElements_ += elements;
}

bool Sequence::start(bool writesShared) {
  std::vector<int64_t>& sizes = tensors_.batchSizes;
  if (std::count(sizes.begin(), sizes.end(), 0) == 0) {
    int64_t count = 1;
    for (const int64_t size : sizes) {
      if (!__builtin_mul_overflow(count, size, &count)) continue;
      report(*call_.fault, "the batch has too many elements");
      return false;
    }
    // Elements with no data are all alike, and there can be any number of them.
    const auto hasData = [](const Tensor& t) {
      return t.batched && std::count(t.sizes.begin(), t.sizes.end(), 0) == 0;
    };
    if (!writesShared && std::none_of(tensors_.all.begin(), tensors_.all.end(), hasData)) sizes.assign(sizes.size(), 1);
  }
  tensors_.mergeBatch();
  batch_ = tensors_.batch();
  host_.batchRank = static_cast<int>(sizes.size());
  host_.batchSizes = sizes.data();
  return true;
}

void Sequence::addTemporary(int buffer, bool batched, int elementBytes, Sizes sizes) {
  Tensor& tensor = tensors_.all[buffer] = {tensors_.all[buffer].data, elementBytes, batched, {}, sizes, {}};
  if (batch_.count == 0) return;
  double count = tensor.makeDense();
  if (batched) checkRoom(count);
  for (size_t d = 0; batched && d < tensors_.batchSizes.size(); ++d) {
    tensor.batchStrides.push_back(static_cast<int64_t>(std::min(count, 0x1p62)));
    count *= static_cast<double>(tensors_.batchSizes[d]);
  }
  reserve(buffer, count * elementBytes);
}

void Sequence::addTape(int buffer, bool batched, int elementBytes, Sizes sizes) {
  Tensor& tensor = tensors_.all[buffer] = {tensors_.all[buffer].data, elementBytes, batched, {}, sizes, {}};
  tensor.isTape = true;
  if (batch_.count == 0) return;
  const double count = tensor.makeDense();
  // A strip with more than its share of the steps is not cut again, which would count them again.
  if (batched && call_.strip == nullptr) checkRoom(count / static_cast<double>(batch_.count));
  tensor.batchStrides.resize(batched ? tensors_.batchSizes.size() : 0);
  reserve(buffer, count * elementBytes);
}

// Memory that is outgrown stays taken until the call ends, so each is at least twice the last.
void Sequence::reserve(int buffer, double bytes) {
  capacities_.resize(tensors_.all.size());
  if (tensors_.all[buffer].data != nullptr && bytes <= capacities_[buffer]) return;
  capacities_[buffer] = std::max(bytes, 2 * capacities_[buffer]);
  tensors_.all[buffer].data = static_cast<char*>(queue_.scratch(capacities_[buffer]));
}

void* Sequence::passing(Passing use, double bytes) {
  auto& [memory, capacity] = passing_[use];
  if (memory == nullptr || bytes > capacity) memory = queue_.scratch(capacity = std::max(bytes, 2 * capacity));
  return memory;
}

void Sequence::addSum(const SumOutput& output) {
  Sum& sum = sums_.emplace_back(Sum{output, {}});
  if (!isUnrounded(sum.output)) return;
  sum.adder = sum.wideAdder;
  tensors_.all[sum.output].elementBytes = sum.shareBytes;
}

void Sequence::allowBatchStrips(bool hasLoops) {
  fewestInStrip_ = hasLoops ? kLoopsPerProcessor * queue_.processors() : 1;
}

// The most numbers that a buffer should hold.
double Sequence::room() const {
  return call_.strip != nullptr ? call_.strip->room : std::max(argumentElements_, elementsOfStrip());
}

void Sequence::checkRoom(double eachElement) const {
  if (fewestInStrip_ == 0 || eachElement == 0) return;
  const double most = std::max(std::floor(room() / eachElement), fewestInStrip_);
  if (static_cast<double>(batch_.count) > most)
    throw Outgrown{most, room(), tensors_.all, {sums_.begin(), sums_.end()}};
}

Sequence::Sum& Sequence::sumOf(int output) {
  return *std::find_if(sums_.begin(), sums_.end(), [&](const Sum& sum) { return sum.output == output; });
}

// The shares of one element of the output are evenly spaced, and the innermost batch dimension stays the innermost.
void Sequence::share(int output, int shares, int flag) {
  Sum& sum = sumOf(output);
  const Tensor& target = tensors_.all[output];
  const std::vector<int64_t>& sizes = tensors_.batchSizes;
  Tensor& own = tensors_.all[shares] = {nullptr, sum.shareBytes, target.batched, target.batchStrides, target.sizes, {}};
  const double elements = own.makeDense();
  const bool isShared = std::count(target.batchStrides.begin(), target.batchStrides.end(), 0) > 0;
  if ((!isShared && !isUnrounded(output)) || batch_.count == 0 || target.data == nullptr) return;
  sizes_[flag] = 1;
  if (!isShared) {
    own = target;
    return;
  }
  checkRoom(elements);
  own.data = static_cast<char*>(queue_.scratch(elements * static_cast<double>(batch_.count) * sum.shareBytes));
  int64_t count = 1;
  int64_t spacing = 0;
  auto stride = static_cast<int64_t>(elements);
  for (const bool isFirstSort : {true, false}) {
    for (size_t d = 0; d < sizes.size(); ++d) {
      const bool isBroadcast = target.batchStrides[d] == 0;
      if ((isBroadcast == (target.batchStrides[0] == 0)) != isFirstSort) continue;
      if (isBroadcast && spacing == 0) spacing = stride;
      if (isBroadcast) count *= sizes[d];
      own.batchStrides[d] = stride;
      stride *= sizes[d];
    }
  }
  sum.shares = own;
  sum.shares.sizes.push_back(count);
  sum.shares.strides.push_back(spacing);
}

// So that few rows of totals are left, each team takes many batch elements in turn.
void Sequence::keepTotals(const Kernel& kernel, Shape& shape, Tensors& tensors) {
  const double resident = queue_.residentBlocks(kernel.gathered ? kernel.name : tensors.functionFor(kernel),
                                                static_cast<int>(shape.threads));
  shape.blocks = static_cast<unsigned>(
      std::min<double>(shape.blocks, std::max(resident, std::ceil(shape.blocks / kLongestPlainSum))));
  const int64_t teams = int64_t{shape.blocks} * (shape.threads >> shape.teams.logSize);
  for (const int output : kernel.totals) {
    Sum& sum = sumOf(output);
    const int64_t length = tensors.all[output].sizes.front();
    auto* const rows =
        static_cast<char*>(queue_.scratch(static_cast<double>(teams) * static_cast<double>(length) * sum.shareBytes));
    tensors.all[output] = {rows, sum.shareBytes, false, {}, {teams, length}, {length, 1}};
    sum.shares = {rows, sum.shareBytes, false, {}, {length, teams}, {1, length}};
  }
}

bool Sequence::launch(const Kernel& kernel) {
  if (batch_.count == 0 && !kernel.checksArguments) return true;
  Shape shape = tensors_.shapeFor(kernel, queue_.processors());
  if (shape.blocks == 0)
    return kernel.dealing != Dealing::Rows && kernel.dealing != Dealing::Sweeps && kernel.dealing != Dealing::Tiles;
  if (kernel.gathered) shape = inFullBlocks(shape, kernel.dealing);
  if (kernel.totals.empty()) {
    enqueue(kernel, shape, tensors_, true);
  } else {
    Tensors tensors = tensors_;
    keepTotals(kernel, shape, tensors);
    enqueue(kernel, shape, tensors, true);
  }
  return true;
}

void Sequence::enqueue(const Kernel& kernel, Shape shape, Tensors& tensors, bool takesScalars) {
  constexpr size_t kFirstFar = device::Batch::kNear - 1;
  const size_t rank = tensors.batchSizes.size();
  const auto uploadFar = [&](const int64_t*& copy, const std::vector<int64_t>& all) {
    if (all.size() > device::Batch::kNear && copy == nullptr) copy = upload(&all[kFirstFar], rank - kFirstFar);
  };
  uploadFar(tensors.farSizes, tensors.batchSizes);
  for (const int buffer : kernel.buffers) uploadFar(tensors.all[buffer].farStrides, tensors.all[buffer].batchStrides);

  shape.teams.packed = tensors.prefersPacks(kernel) ? 1 : 0;
  if (kernel.dealing == Dealing::Tiles) {
    shape.teams.packed =
        (tensors.prefersPoints(kernel.sides[0]) ? 0 : 1) + (tensors.prefersPoints(kernel.sides[1]) ? 0 : 2);
  }
  const bool isSplit = shape.teams.parts > 1 && kernel.accumulators > 0;
  if (isSplit) {
    const auto states = static_cast<double>(kernel.accumulators * shape.teams.points * shape.teams.parts);
    shape.teams.partials = static_cast<char*>(passing(kStates, states * device::Teams::kStateBytes));
  }
  device::Header header{tensors.batch(), shape.teams, faults_};
  std::vector<int64_t> words;
  append(&header, 1, words);
  append(kernel.outer.data(), kernel.outer.size(), words);
  append(sizes_.data(), takesScalars ? sizes_.size() : 0, words);
  append(attributes_.data(), takesScalars ? attributes_.size() : 0, words);
  for (const int buffer : kernel.buffers) appendView(tensors.all[buffer], words);
  const char* const name = tensors.functionFor(kernel);
  const auto add = [&] {
    if (kernel.gathered)
      return pending_.push_back({kernel.name, shape.blocks, shape.threads, words, true, name != kernel.name});
    if (!kernel.indirect) return pending_.push_back({name, shape.blocks, shape.threads, words});
    enqueue(name, shape.blocks, shape.threads, upload(words.data(), words.size()));
  };
  add();
  if (!isSplit) return;
  shape = kernel.gathered ? inFullBlocks(shapeOfMerge(shape), kernel.dealing) : shapeOfMerge(shape);
  header.teams = shape.teams;
  std::memcpy(words.data(), &header, sizeof header);
  add();
}

void Sequence::sort(int keys, int64_t limit, int order, int groups, int stages) {
  const int64_t count = tensors_.all[order].sizes.front();
  if (batch_.count == 0 || count == 0) return;
  const auto take = [&](Passing use, double items) { return static_cast<long long*>(passing(use, 8 * items)); };
  device::Sorting sort{};
  sort.faults = faults_;
  sort.keys = sort.sortedKeys = numbers(keys);
  sort.count = count;
  sort.limit = limit;
  sort.stages = stages;
  if (stages > 0) {
    enqueue("opc_sort_drop", blocksFor(count), kThreads, sort);
    sort.faults = nullptr;
  }
  sort.sortedKeys = take(kKeys, static_cast<double>(count));
  sort.sortedOrder = numbers(order);
  sort.groups = numbers(groups);
  if (count <= kFewKeys) {
    enqueue("opc_sort_few", blocksFor(count), kThreads, sort);
  } else {
    const double tiles = std::min(std::ceil(static_cast<double>(count) / kKeysInTile), kMostTiles);
    sort.tiles = static_cast<int64_t>(tiles);
    sort.tile = (count - 1) / sort.tiles + 1;
    sort.counts = take(kCounts, (tiles + 1) * device::Sorting::kDigits);
    int passes = 1;
    while (passes < 8 && limit >> 8 * passes != 0) ++passes;
    // Each pass reads what the one before wrote, and the last must end in `order`.
    long long* spareKeys = numbers(keys);
    long long* spareOrder = take(kOrder, static_cast<double>(count));
    if (passes % 2 == 0) std::swap(sort.sortedOrder, spareOrder);
    for (int pass = 0; pass < passes; ++pass, sort.shift += 8) {
      if (pass > 0) {
        sort.keys = sort.sortedKeys;
        sort.order = sort.sortedOrder;
        std::swap(sort.sortedKeys, spareKeys);
        std::swap(sort.sortedOrder, spareOrder);
      }
      enqueue("opc_sort_count", tiles, 32, sort);
      enqueue("opc_sort_scan", 1, device::Sorting::kDigits, sort);
      enqueue("opc_sort_move", tiles, 32, sort);
    }
  }
  enqueue("opc_sort_group", blocksFor(std::min(count, limit)), kThreads, sort);
}

void Sequence::expand(int lengths, int starts, int entries) {
  if (batch_.count == 0) return;
  device::Sorting rows{};
  rows.faults = faults_;
  rows.keys = numbers(lengths);
  rows.count = tensors_.all[starts].sizes.front() - 1;
  rows.sortedKeys = numbers(starts);
  enqueue("opc_rows_start", 1, kThreads, rows);
  flush();
  queue_.read(&sizes_[entries], rows.sortedKeys + rows.count, sizeof(int64_t));
}

void Sequence::own(int starts, int owners, int entries) { ownSome(starts, owners, 0, sizes_[entries]); }

void Sequence::own(int starts, int owners, int entries, int start, int length, int64_t total) {
  const int64_t each = total / sizes_[entries];
  const int64_t first = sizes_[start] / each;
  // A strip may begin and end within an entry. All get room for that, so that they can share it.
  ownSome(starts, owners, first, std::min(sizes_[length] / each + 2, sizes_[entries] - first));
}

void Sequence::ownSome(int starts, int owners, int64_t first, int64_t count) {
  if (batch_.count == 0) return;
  addTemporary(owners, false, sizeof(int64_t), {count});
  device::Sorting rows{};
  rows.faults = faults_;
  rows.count = tensors_.all[starts].sizes.front() - 1;
  rows.sortedKeys = numbers(starts);
  rows.tile = first;
  rows.limit = count;
  rows.sortedOrder = numbers(owners);
  enqueue("opc_rows_own", blocksFor(count), kThreads, rows);
}

// Enough to keep the GPU busy.
double Sequence::elementsOfStrip() const { return 32768.0 * queue_.processors(); }

bool Sequence::nextBatchStrip(int start, std::initializer_list<Sizes> kept) {
  if (batch_.count == 0) return false;
  if (tensors_.batchSizes.empty()) return (stripEnd_ ^= 1) != 0;  // one element is one strip
  if (!whole_) whole_ = tensors_;
  const int64_t total = whole_->batchSizes.back();
  const int64_t inner = whole_->batch().count / total;
  double arguments = 0;
  for (const Tensor& tensor : whole_->all) {
    if (tensor.data != nullptr)
      arguments += productOf(tensor.sizes) * static_cast<double>(tensor.batched ? total * inner : 1);
  }
  double row = 0;
  for (const Sizes shape : kept) row += productOf(shape) * static_cast<double>(inner);
  const double most = std::ceil(std::max(arguments, elementsOfStrip()) / row);

  const bool more = stripEnd_ < total;
  const int64_t first = more ? stripEnd_ : 0;
  stripEnd_ = more && most < static_cast<double>(total - first) ? first + static_cast<int64_t>(most) : total;
  sizes_[start] = first * inner;
  tensors_.batchSizes.back() = stripEnd_ - first;
  tensors_.farSizes = nullptr;
  batch_ = tensors_.batch();
  for (size_t i = 0; i < whole_->all.size(); ++i) {
    const Tensor& tensor = whole_->all[i];
    if (tensor.batched && tensor.data != nullptr)
      tensors_.all[i].data = tensor.data + first * tensor.batchStrides.back() * tensor.elementBytes;
  }
  return more;
}

bool Sequence::nextStrip(int start, int length, int64_t total, bool batched, Sizes across) {
  constexpr double kRowsOfTile = 64;
  const double row = productOf(across) * (batched || batch_.count == 0 ? static_cast<double>(batch_.count) : 1);
  constexpr double kWordsOfEntry = 8;  // that a sort keeps
  const double elements = std::max(elementsOfStrip(), room() / kWordsOfEntry);
  const double most = kRowsOfTile * std::ceil(elements / (kRowsOfTile * row));
  sizes_[start] = sizes_[length] == 0 ? 0 : sizes_[start] + sizes_[length];
  const int64_t left = total - sizes_[start];
  sizes_[length] = most < static_cast<double>(left) ? static_cast<int64_t>(most) : left;
  return left > 0;
}

// An adder sees all of the output's dimensions as its batch.
void Sequence::addShares(const Sum& sum) {
  const Tensor& output = tensors_.all[sum.output];
  Tensors tensors;
  tensors.all = {{output.data, output.elementBytes, true, {}, {}, {}},
                 {sum.shares.data, sum.shareBytes, true, {}, {0}, {0}}};
  const bool any = sum.shares.data != nullptr;
  if (any) tensors.all[1].sizes = {sum.shares.sizes.back()};
  if (any) tensors.all[1].strides = {sum.shares.strides.back()};
  const auto addDimension = [&](int64_t size, int64_t stride, const std::vector<int64_t>& strides, size_t d) {
    tensors.batchSizes.push_back(size);
    tensors.all[0].batchStrides.push_back(stride);
    tensors.all[1].batchStrides.push_back(any ? strides[d] : 0);
  };
  for (size_t d = output.sizes.size(); d-- > 0;)
    addDimension(output.sizes[d], output.strides[d], sum.shares.strides, d);
  for (size_t d = 0; d < output.batchStrides.size(); ++d) {
    if (output.batchStrides[d] != 0)
      addDimension(tensors_.batchSizes[d], output.batchStrides[d], sum.shares.batchStrides, d);
  }
  add(sum.adder, std::move(tensors));
}

void Sequence::add(const char* adder, Tensors tensors) {
  tensors.mergeBatch();
  Kernel kernel(adder, Dealing::Teams);
  kernel.buffers = {0, 1};
  kernel.outer = {tensors.batch().count};
  kernel.nest = tensors.all[1].sizes;
  kernel.accesses = {{1, 1, 0}};
  kernel.lanes = 4;
  kernel.splits = true;
  kernel.accumulators = 1;
  enqueue(kernel, tensors.shapeFor(kernel, queue_.processors()), tensors, false);
}

void Sequence::flush() {
  fewestInStrip_ = 0;
  if (gathering_ != nullptr) {
    gathering_->add(std::exchange(pending_, {}));
    return gathering_->flush();
  }
  for (const Pending& each : pending_) queue_.launch(each.name, each.blocks, each.threads, each.words.data());
  pending_.clear();
}

bool Sequence::finish() {
  for (const Sum& sum : sums_) {
    // The sum over an empty batch is that of no shares.
    if (tensors_.all[sum.output].data != nullptr && (sum.shares.data != nullptr || batch_.count == 0)) addShares(sum);
  }
  if (gathering_ != nullptr) {
    gathering_->add(std::move(pending_));
    return true;
  }
  flush();
  return queue_.finish();
}

}  // namespace opc::rt::cuda
