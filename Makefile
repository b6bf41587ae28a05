# Each target installs what it lacks. docs/development.md describes them.
PREFIX ?= /usr/local
TEST_STAGES := unit cli module manual interop faults asan format python javascript shell rust go layers tidy

.PHONY: all demo flink test test-all soak lint format bench install package clean
.NOTPARALLEL:

all:
	@scripts/setup build
	@scripts/build release nyala
demo: all
	@scripts/demo
flink:
	@scripts/flink jar
test:
	@scripts/check $(TEST_STAGES)
test-all:
	@scripts/check $(TEST_STAGES) planted tsan fuzz unit-long interop-long faults-long disks-long kudu-cluster monitoring browser keys cli-asan module-long manual-long package wheel ranger spark flink kudu-suite
soak:
	@scripts/check soak-unit soak-asan soak-tsan soak-faults soak-flink soak-fuzz
lint:
	@scripts/check format python javascript shell rust go layers tidy
format:
	@scripts/format
bench: all
	@scripts/setup bench
	@python3 -B bench/run.py $(ARGS)
install: all
	@scripts/install "$(PREFIX)"
package: all
	@scripts/package
clean:
	rm -rf build build-wheel connectors/flink/target
