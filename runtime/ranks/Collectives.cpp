#include "runtime/ranks/Collectives.h"

#include "runtime/job/Job.h"
#include "runtime/job/Launcher.h"
#include "runtime/module/Module.h"
#include "runtime/ranks/MpiEngine.h"

namespace tensmith::runtime {
namespace {

Status malformed() { return Status::error(TENSMITH_INVALID_MODULE, "the call is malformed"); }

/// Whether the engines can trust these tensors.
bool suits(const Route &route, std::span<const tensmith_tensor> inputs,
           std::span<const tensmith_output> outputs) {
  using enum Collective::Kind;
  size_t count = route.kind == AllSum ? route.number : route.kind != Wait;
  if (inputs.size() != (route.kind == Rank || route.kind == Receive ? 0 : count) ||
      outputs.size() != (route.kind == Send ? 0 : count) || (route.kind == AllSum && count == 0))
    return false;
  if (route.kind == Rank)
    return outputs[0].storage_bytes == 2 * sizeof(int32_t);
  size_t size = route.team->size;
  for (size_t n = 0; n < std::min(inputs.size(), outputs.size()); ++n) {
    size_t sent = elementCountOf(inputs[n]), received = elementCountOf(outputs[n].tensor);
    if (inputs[n].type != inputs[0].type || outputs[n].tensor.type != inputs[0].type ||
        sent * (route.kind == AllGather ? size : 1) !=
            received * (route.kind == SumScatter ? size : 1) ||
        (route.kind == AllToAll && sent % size != 0))
      return false;
  }
  return true;
}

class RankCollectives final : public Collectives {
public:
  explicit RankCollectives(Queue &queue) : queue(queue) {}

  ~RankCollectives() override {
    onDevice.reset();
    for (Team &team : teams)
      if (team.communicator && job->isActive())
        job->mpi.free(&team.communicator);
  }

  Status join(const Module &module, const schema::Variant &variant) {
    bool needsMpi = launchedRank().has_value();
    TENSMITH_TRY(routes.resize(variant.imports()->size()));
    for (size_t n = 0; n < routes.size(); ++n)
      if (auto parsed = Collective::parse(variant.imports()->Get(n)->name()->string_view())) {
        routes[n] = {*parsed};
        needsMpi |= parsed->kind == Collective::Send || parsed->kind == Collective::Receive;
      }
    if (!launchedRank()) {
      // Run alone, it would pass off one rank's part of a sum as the whole.
      if (std::ranges::count(routes, 0, &Route::rankCount) == std::ssize(routes))
        return Status::error(TENSMITH_INVALID_ARGUMENT,
                             "the module is for a job of ranks; start it with mpirun");
      TENSMITH_TRY(checkRankCount());
    }
    if (!needsMpi)
      return connect();

    TENSMITH_TRY(Job::join(job));
    std::scoped_lock lock(job->setupMutex);
    rank = job->rank;
    rankCount = job->rankCount;
    TENSMITH_TRY(job->beginStep());
    TENSMITH_TRY(checkAgreement(module));
    TENSMITH_TRY(checkRankCount());
    return endJobIfFailed(connect());
  }

  Status beginCall() override { return job ? job->beginStep() : Status(); }

  Status call(uint32_t ordinal, std::span<const tensmith_tensor> inputs,
              std::span<const tensmith_output> outputs) override {
    const Route &route = routes[ordinal];
    if (!suits(route, inputs, outputs))
      return malformed();
    if (route.kind == Collective::Wait)
      return finishAllBut(route.number);
    if (route.kind == Collective::Rank) {
      const int32_t place[] = {rank, rankCount};
      return queue.upload(outputs[0].storage, place, sizeof place);
    }
    // NCCL's sends block their stream until they are received, and a program's must not.
    bool isMessage = route.kind == Collective::Send || route.kind == Collective::Receive;
    Engine *engine = onDevice && !isMessage ? onDevice.get() : onHost.get();
    if (engine)
      TENSMITH_TRY(engine->start(route, inputs, outputs));
    for (size_t n = 0; !engine && n < inputs.size(); ++n)
      if (outputs[n].storage_bytes > 0)
        TENSMITH_TRY(queue.copy(outputs[n].storage, inputs[n].data, outputs[n].storage_bytes));
    return route.needsWait() ? started.append(engine) : Status();
  }

  void progress() override {
    if (onHost)
      onHost->progress();
  }

  Status endCall(Status ran) override {
    ran = endJobIfFailed(std::move(ran));
    Status finished = endJobIfFailed(finishAllBut(0));
    if (onHost)
      onHost->finishSends();
    return ran.ok() ? std::move(finished) : std::move(ran);
  }

private:
  Status endJobIfFailed(Status status) const {
    if (!status.ok() && rankCount > 1)
      job->abort(status.message());
    return status;
  }

  Status checkRankCount() const {
    for (const Route &route : routes)
      if (route.rankCount != 0 && route.rankCount != rankCount)
        return Status::error(TENSMITH_INVALID_ARGUMENT,
                             "the module is for %d rank%s, and the job has %d; start it with "
                             "mpirun -n %d",
                             route.rankCount, route.rankCount == 1 ? "" : "s", rankCount,
                             route.rankCount);
    return {};
  }

  /// Every rank comes to the same verdict.
  Status checkAgreement(const Module &module) const {
    struct Claim {
      uint64_t checksum, hasOwnEngine;
    } own{module.header().checksum, queue.hasEngine()};
    Array<Claim> all;
    TENSMITH_TRY(endJobIfFailed(all.resize(rankCount)));
    const Mpi &mpi = job->mpi;
    Mpi::Handle request = 0;
    mpi.allGather(&own, 2, mpi.u64, all.data(), 2, mpi.u64, job->everyone, &request);
    mpi.wait(&request, mpi.noStatus);
    for (int other = 1; other < rankCount; ++other) {
      if (all[other].checksum != all[0].checksum)
        return Status::error(TENSMITH_INVALID_ARGUMENT, "ranks 0 and %d have different modules",
                             other);
      if (all[other].hasOwnEngine != all[0].hasOwnEngine)
        return Status::error(TENSMITH_INVALID_ARGUMENT,
                             "of ranks 0 and %d, only one is on a CUDA device", other);
    }
    return {};
  }

  Status connect() {
    // Routes point to them.
    TENSMITH_TRY(teams.reserve(routes.size()));
    for (Route &route : routes) {
      std::string_view groups = route.hasPairs() ? "" : route.groups;
      route.team = std::ranges::find(teams, groups, &Team::groups);
      if (route.team == teams.end())
        TENSMITH_TRY(addTeam(groups));
      if (route.hasPairs())
        TENSMITH_TRY(findPeers(route));
      if (route.kind == Collective::Broadcast)
        route.source = route.team->size == 1 ? 0 : route.number;
      if (route.source >= route.team->size)
        return Status::error(TENSMITH_INVALID_ARGUMENT, "a broadcast is from rank %d of %d",
                             route.source, route.team->size);
    }
    if (job)
      TENSMITH_TRY(make(onHost, *job, queue));
    return queue.hasEngine() ? queue.createEngine(job, teams, onDevice) : Status();
  }

  Status addTeam(std::string_view groups) {
    Team team{groups, teams.size()};
    int leader = rank;
    if (groups.empty())
      std::tie(leader, team.position, team.size) = std::tuple(0, rank, rankCount);
    while (!groups.empty()) {
      int first = -1, position = -1, size = 0;
      for (std::string_view rest = Collective::takeField(groups, ';'); !rest.empty(); ++size) {
        int member = Collective::takeNumber(rest, ',');
        if (member < 0 || member >= rankCount)
          return malformed();
        first = size == 0 ? member : first;
        position = member == rank ? size : position;
      }
      if (position >= 0)
        std::tie(leader, team.position, team.size) = std::tuple(first, position, size);
    }
    if (job) {
      int size = 0;
      team.communicator = job->split(leader, team.position);
      job->mpi.sizeOf(team.communicator, &size);
      if (size != team.size)
        return malformed();
    }
    return teams.append(team);
  }

  Status findPeers(Route &route) const {
    for (std::string_view rest = route.groups; !rest.empty();) {
      int source = Collective::takeNumber(rest, ','), target = Collective::takeNumber(rest, ';');
      if (std::min(source, target) < 0 || std::max(source, target) >= rankCount ||
          route.number > Collective::kMostChannel)
        return malformed();
      route.source = target == rank ? source : route.source;
      route.target = source == rank ? target : route.target;
    }
    return {};
  }

  Status finishAllBut(size_t count) {
    while (started.size() - finishedCount > count)
      if (Engine *engine = started[finishedCount++])
        TENSMITH_TRY(engine->finishOldest());
    if (count == 0) {
      started.clear();
      finishedCount = 0;
    }
    return {};
  }

  Queue &queue;
  /// Null for a lone rank that no launcher has started.
  Job *job = nullptr;
  int rank = 0, rankCount = 1;
  /// By import.
  Array<Route> routes;
  Array<Team> teams;
  std::unique_ptr<MpiEngine> onHost;
  std::unique_ptr<Engine> onDevice;
  /// In order. Null for a lone rank's copy.
  Array<Engine *> started;
  size_t finishedCount = 0;
};

} // namespace

Status joinRanks(const Module &module, const schema::Variant &variant, Queue &queue,
                 std::unique_ptr<Collectives> &collectives) {
  std::unique_ptr<RankCollectives> created;
  TENSMITH_TRY(make(created, queue));
  TENSMITH_TRY(created->join(module, variant));
  collectives = std::move(created);
  return {};
}

} // namespace tensmith::runtime
