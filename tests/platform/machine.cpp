// How many cores there are.
#include <thread>

#include <weft/platform/cores.hpp>

#include "catch.hpp"
#include "folder.hpp"

TEST_CASE("The tightest control-group quota limits the cores", "[platform]") {
  const TemporaryFolder mount;
  const auto cores = [&](const std::string& membership) {
    return weft::detail::apply_cgroups(64, membership, mount.path.string());
  };
  CHECK(cores("0::/a/b\n") == 64);

  mount.write("a/b/cpu.max", "max 100000\n");
  mount.write("a/cpu.max", "250000 100000\n");
  CHECK(cores("0::/a/b\n") == 3);
  CHECK(cores("0::/\n") == 64);
  mount.write("cpu.max", "50000 100000\n");
  CHECK(cores("0::/\n") == 1);

  mount.write("cpu/job/cpu.cfs_quota_us", "400000\n");
  mount.write("cpu/job/cpu.cfs_period_us", "100000\n");
  mount.write("cpu/cpu.cfs_quota_us", "-1\n");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  CHECK(cores("5:memory:/other\n4:cpu,cpuacct:/job\n") == 4);
  CHECK(cores("4:cpuacct,cpu:/job\n") == 4);
  CHECK(cores("4:cpuacct:/job\n") == 64);
}

#if defined(__linux__)
TEST_CASE("The affinity mask limits the cores", "[platform]") {
  int cores = 0;
  std::thread{[&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    cores = weft::available_cores();
  }}.join();
  CHECK(cores == 1);
}
#endif
