#include "gpu/sequence.h"

#include "gpu/fork.h"

namespace lanewise::gpu {
namespace {

class RoundTrip : public Step {
 public:
  RoundTrip(std::shared_ptr<Sequence> sequence, std::vector<HostBytes> inputs,
            std::vector<HostBytes> results)
      : sequence_(std::move(sequence)), inputs_(std::move(inputs)), results_(std::move(results)) {}

  void run(Slots slots) const override {
    std::vector<BufferPtr> buffers;
    for (const auto* list : {&inputs_, &results_}) {
      for (const HostBytes& host : *list) {
        buffers.push_back(std::make_shared<Buffer>(sequence_->pool(), host.bytes));
      }
    }
    auto buffer = buffers.begin();
    for (const HostBytes& input : inputs_) (*buffer++)->write(input.start.in(slots));
    sequence_->run(buffers);
    for (const HostBytes& result : results_) (*buffer++)->read(result.start.in(slots));
  }

 private:
  std::shared_ptr<Sequence> sequence_;
  std::vector<HostBytes> inputs_, results_;
};

}  // namespace

void Sequence::run(std::span<const BufferPtr> buffers) const {
  refuse_if_forked();
  if (launches_.empty()) return;
  std::vector<Memory> slots;
  slots.reserve(buffers.size() + constants_.size() + scratch_bytes_.size());
  for (const BufferPtr& buffer : buffers) slots.push_back(buffer ? buffer->memory() : Memory{});
  for (const BufferPtr& constant : constants_) slots.push_back(constant->memory());
  std::list<Buffer> scratch;
  for (const Index bytes : scratch_bytes_) {
    slots.push_back(scratch.emplace_back(pool_, bytes).memory());
  }
  pool_.device().submit(launches_, slots);
  if (flushes_) pool_.device().flush();
}

StepPtr make_round_trip(std::shared_ptr<Sequence> sequence, std::vector<HostBytes> inputs,
                        std::vector<HostBytes> results) {
  return std::make_shared<RoundTrip>(std::move(sequence), std::move(inputs), std::move(results));
}

}  // namespace lanewise::gpu
