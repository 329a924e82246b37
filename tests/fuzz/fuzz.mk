# The fuzzers. docs/testing.md describes them.

FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
FUZZ_PROGRAMS := $(FUZZERS:%=$(BUILD)/tests/fuzz/%)
IMAGE_FUZZERS := $(addprefix $(BUILD)/tests/fuzz/,walk objects heap)
IMAGE_WRAPS := -Wl,--wrap=process_vm_readv,--wrap=remote_read,--wrap=remote_word

.PHONY: fuzz fuzz-programs fuzz-run test-corpus $(FUZZERS:%=fuzz-run-%)

fuzz: | $(AFTER_SETUP) ## fuzz each parser for FUZZ_SECONDS under the sanitizers; FUZZERS= chooses
	$(Q)$(MAKE) --no-print-directory --keep-going fuzz-run BUILD=$(BUILD)/fuzz CC=$(CLANG) SANITIZE=1 \
		LIBFUZZER=1 CFLAGS='-O1 -g -fsanitize=fuzzer-no-link'

fuzz-programs: $(FUZZ_PROGRAMS)
fuzz-run: $(FUZZERS:%=fuzz-run-%)

# What it finds goes to the build folder, and its log beside that.
$(FUZZERS:%=fuzz-run-%): fuzz-run-%: $(BUILD)/tests/fuzz/%
	@mkdir -p $<.found
	$(Q)$< -max_total_time=$(FUZZ_SECONDS) -timeout=60 -max_len=16384 -artifact_prefix=$<- \
		$<.found tests/fuzz/corpus/$* 2>$<.log || { grep -av "^#[0-9]" $<.log | tail -n 60; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

test-corpus: $(FUZZ_PROGRAMS)
	$(Q)$(foreach name,$(FUZZERS),$(BUILD)/tests/fuzz/$(name) tests/fuzz/corpus/$(name)/* &&) :

$(BUILD)/obj/tests/fuzz/%.o: ALL_CPPFLAGS += $(UNIT_INCLUDES)
# What these compare is addresses, which no input holds. Tracing it took a third of a census's time.
$(addprefix $(BUILD)/obj/,src/python/heap/%.o src/proc/resident.o src/base/idmap.o tests/fuzz/image.o): \
	private ALL_CFLAGS += $(if $(LIBFUZZER),-fno-sanitize-coverage=trace-cmp)
$(IMAGE_FUZZERS): $(BUILD)/obj/tests/fuzz/image.o
$(IMAGE_FUZZERS): FUZZ_LIBRARIES = $(IMAGE_WRAPS) $(ARCHIVE)

$(FUZZ_PROGRAMS): $(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/obj/tests/fuzz/fuzz.o \
		$(if $(LIBFUZZER),,$(BUILD)/obj/tests/fuzz/replay.o) $(ARCHIVE)
	$(call link,$(FUZZ_LIBRARIES) $(if $(LIBFUZZER),-fsanitize=fuzzer))
