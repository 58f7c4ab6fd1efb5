#include "lakewake/diff/shuffle.h"

#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "lakewake/base/bytes.h"
#include "lakewake/base/parallel.h"
#include "lakewake/diff/backlog.h"
#include "lakewake/diff/netting.h"
#include "lakewake/diff/plan_stream.h"

namespace lakewake {
namespace {

constexpr size_t kParcelBytes = 4 * kMiB;
constexpr int64_t kMostBytesPerDeal = 64 * kMiB;

template <typename T>
void Append(std::string& bytes, std::span<const T> items) {
  bytes.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

void AppendNumber(std::string& bytes, uint64_t number) { bytes += LittleEndianBytes(number); }

template <typename T>
std::vector<T> ItemsIn(std::string_view bytes) {
  std::vector<T> items(bytes.size() / sizeof(T));
  std::ranges::copy_n(bytes.data(), static_cast<ptrdiff_t>(items.size() * sizeof(T)),
                      reinterpret_cast<char*>(items.data()));
  return items;
}

// One run of a stage.
class Stage {
 public:
  explicit Stage(const Part& part)
      : query_(ToQuery(part)),
        workspace_(MakeWorkspace(StorageOf(part), query_)),
        layout_(MakeLayout(query_.schema, query_.names, query_.seed)),
        comparison_(layout_, step().by_lineage) {}

  const Step& step() const { return query_.plan.steps.at(0); }
  Workspace& workspace() { return workspace_; }
  const Layout& layout() const { return layout_; }
  const Comparison& comparison() const { return comparison_; }

  // `read` runs on any thread, and what it returns runs on one at a time.
  void ForEachBlock(std::vector<Source> sources, const std::function<Job(Block&, RowPicks)>& read) {
    LoadDeletes(workspace_, sources);
    RunQueue queue(workspace_, layout_, std::move(sources));
    std::mutex mutex;
    const std::function<void(Block&, RowPicks)> handle = [&](Block& block, RowPicks picks) {
      const Job keep = read(block, picks);
      const std::lock_guard lock(mutex);
      keep();
    };
    RunJobs(workspace_.threads, [&] { return queue.NextJob(handle); });
  }

  // The parcel in which the next bytes for `target` go.
  std::string& ParcelFor(uint32_t target) {
    open_.resize(std::max<size_t>(open_.size(), target + 1));
    if (open_[target].size() >= kParcelBytes) parcels_.push_back({target, std::exchange(open_[target], {})});
    return open_[target];
  }

  StageOutput Finish() {
    for (uint32_t target = 0; target < open_.size(); ++target) {
      if (!open_[target].empty()) parcels_.push_back({target, std::move(open_[target])});
    }
    return {std::move(parcels_), workspace_.statistics.reads->bytes};
  }

 private:
  Query query_;
  Workspace workspace_;
  Layout layout_;
  Comparison comparison_;
  std::vector<std::string> open_;
  std::vector<Parcel> parcels_;
};

uint32_t LotsOf(const Rewrite& rewrite) { return rewrite.first_sources.size(); }

}  // namespace

StageOutput PrintRows(const Rewrite& rewrite, size_t piece) {
  Stage stage(DecodePart(rewrite.pieces.at(piece)));
  const std::vector<size_t> columns = stage.comparison().TellingCopies(stage.layout(), stage.step());
  stage.ForEachBlock(SourcesOf(stage.step()), [&](Block& block, RowPicks picks) -> Job {
    const Fingerprints prints = block.Hash(columns);
    const std::vector<bool> added = block.Signs(picks, picks ? picks->size() : prints.size());
    const size_t source = rewrite.first_sources[piece] + block.source().order;
    std::vector<RowPrint> rows;
    rows.reserve(added.size());
    for (uint32_t i = 0; i < added.size(); ++i) {
      const uint32_t row = picks ? (*picks)[i] : i;
      rows.push_back(RowPrint::Of(prints[row], source, block.range().begin + row, added[i]));
    }
    return [&, rows = std::move(rows)] {
      for (const RowPrint& row : rows)
        Append<RowPrint>(stage.ParcelFor(LotOf({row.low, row.high}, LotsOf(rewrite))), {&row, 1});
    };
  });
  return stage.Finish();
}

StageOutput CancelPrints(const Rewrite& rewrite, std::span<const std::string> parcels) {
  Stage stage(DecodePart(rewrite.common));
  Backlog backlog(stage.workspace());
  for (const std::string& parcel : parcels) backlog.Add(ItemsIn<RowPrint>(parcel));
  for (const auto& [source, positions] : backlog.Survivors()) {
    const auto first = std::ranges::upper_bound(rewrite.first_sources, source) - 1;
    const std::string vector = positions->ToVector();
    std::string& parcel = stage.ParcelFor(first - rewrite.first_sources.begin());
    AppendNumber(parcel, source - *first);
    AppendNumber(parcel, vector.size());
    parcel += vector;
  }
  return stage.Finish();
}

StageOutput FetchSurvivors(const Rewrite& rewrite, size_t piece, std::span<const std::string> parcels) {
  Stage stage(DecodePart(rewrite.pieces.at(piece)));
  SurvivingRows survivors;
  for (const std::string& parcel : parcels) {
    for (ByteReader reader(parcel); !reader.rest().empty();) {
      std::shared_ptr<PositionSet>& positions = survivors[reader.LittleEndian<uint64_t>()];
      if (!positions) positions = std::make_shared<PositionSet>();
      *positions |= PositionSet::FromVector(reader.Take(reader.LittleEndian<uint64_t>()));
    }
  }

  std::vector<SignedRows> held;
  int64_t held_bytes = 0;
  const auto lot_of = [&rewrite](const RowKey& key) { return LotOf(key.identity, LotsOf(rewrite)); };
  const auto send = [&stage](size_t lot, const SignedRows& dealt) {
    const BufferPtr rows = Serialize(*dealt.rows);
    std::string& parcel = stage.ParcelFor(lot);
    AppendNumber(parcel, dealt.keys.size());
    Append<RowKey>(parcel, dealt.keys);
    AppendNumber(parcel, rows->size());
    parcel += std::string_view(*rows);
  };
  stage.ForEachBlock(Narrowed(SourcesOf(stage.step()), survivors), [&](Block& block, RowPicks picks) -> Job {
    return [&, rows = FetchSignedRows(block, picks, stage.layout(), stage.comparison())] {
      held_bytes += arrow::util::TotalBufferSize(*held.emplace_back(rows).rows);
      if (held_bytes < kMostBytesPerDeal) return;
      Deal(std::exchange(held, {}), LotsOf(rewrite), lot_of, send);
      held_bytes = 0;
    };
  });
  Deal(held, LotsOf(rewrite), lot_of, send);
  return stage.Finish();
}

std::unique_ptr<RowStream> PairSurvivors(const Rewrite& rewrite, std::vector<std::string> parcels) {
  auto pair = [parcels = std::move(parcels)](Workspace& workspace, const Layout& layout, const Step&,
                                             ChangeSink& sink) mutable {
    Netting netting(workspace);
    for (; !parcels.empty(); parcels.pop_back()) {
      for (ByteReader reader(parcels.back()); !reader.rest().empty();) {
        std::vector<RowKey> keys = ItemsIn<RowKey>(reader.Take(reader.LittleEndian<uint64_t>() * sizeof(RowKey)));
        const BufferPtr rows = arrow::Buffer::FromString(std::string(reader.Take(reader.LittleEndian<uint64_t>())));
        netting.Add({{}, Deserialize(rows, layout.output_schema), std::move(keys)});
      }
    }
    netting.Finish(sink);
  };
  return std::make_unique<PlanStream>(LocalStorage(), ToQuery(DecodePart(rewrite.common)), std::move(pair));
}

}  // namespace lakewake
