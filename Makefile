# `make help` lists the targets and variables. Building downloads nothing.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
# Each new compiler has new warnings, which must not stop a user's build.
WERROR ?= $(filter true,$(CI))
VERSION := 0.2.0

PROGRAM := $(BUILD)/pyspybpf
LIBRARIES := libbpf libdw libelf liblzma libzstd zlib libxxhash jansson ncursesw
# Before 1.0, libbpf's functions report their errors in other ways.
LEAST_LIBBPF := 1.0
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' '$(1)' '$(2)')

# These expand when a recipe runs, so that `make setup run` sees what setup has just installed.
ARCH = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror) -Wshadow -Wvla -Wstrict-prototypes
# As system headers, since a library's warnings are not ours to mend.
headers_of = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags-only-I $(1)))
INCLUDES = -Isrc -Iinclude -isystem $(BUILD)/gen $(call headers_of,$(LIBRARIES))
ALL_CPPFLAGS = -std=gnu11 -D_GNU_SOURCE -DPYSPYBPF_VERSION='"$(VERSION)"' $(INCLUDES) $(CPPFLAGS)
ALL_CFLAGS := $(WARNINGS) -Wmissing-prototypes -pthread -fstack-protector-strong \
	$(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all) $(CFLAGS)
ALL_LDLIBS = $(shell $(PKG_CONFIG) --libs $(if $(STATIC),--static) $(LIBRARIES)) \
	-liberty -lm $(if $(STATIC),-static) $(LDLIBS)
BPF_FLAGS = -target bpf -mcpu=v2 -std=gnu11 -O2 -g $(WARNINGS) -Ibpf -Iinclude -Ivmlinux \
	$(call headers_of,libbpf) -DTARGET_$(ARCH)

SOURCES := $(sort $(wildcard src/*/*.c src/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
SKELETON := $(BUILD)/gen/sampler.skel.h
# Everything but main(), for tests and benchmarks to link against.
ARCHIVE := $(BUILD)/libpyspybpf.a

# The recipe that links a program from its prerequisites; the argument names further libraries.
define link
$(call say,LINK,$@)
@mkdir -p $(@D)
$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(1) $(ALL_LDLIBS)
endef

.DELETE_ON_ERROR:
.PHONY: all run clean help setup check-libraries

all: $(PROGRAM) ## build build/pyspybpf

run: $(PROGRAM) ## profile the host; ARGS= passes options
	$(PROGRAM) --all $(ARGS)

setup: ## install the Debian packages that the other goals need; alone, those to build and test
	tests/install-packages.sh $(SETS)

clean: ## remove what was built
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1|\2/p' $(filter-out %.d,$(MAKEFILE_LIST)) | \
		awk -F'|' '{ printf "  %-14s %s\n", $$1, $$2 }'
	@echo 'Variables: V=1, SANITIZE=1, STATIC=1, WERROR=1, BUILD=folder, CC=compiler, ARGS=options'

# The set of packages that a goal needs; a goal that has no row needs "test".
SET_all := build
SET_run := build
SET_install := build
SET_lint := lint
SET_format := lint
SET_test-vm = $(if $(filter arm64,$(KERNELS)),all,vm)
SET_bench := bench
SET_fuzz := all
SET_test-all := all
SET_test-fresh := all
SET_python-musl := all
SET_runtimes := vm
SET_arm64 := all
SETS ?= $(foreach goal,$(filter-out setup,$(MAKECMDGOALS)),$(or $(SET_$(goal)),test))

# Named together with other goals, setup goes first even under -j.
AFTER_SETUP := $(filter setup,$(MAKECMDGOALS))

$(PROGRAM): $(BUILD)/obj/src/cli/main.o $(ARCHIVE)
	$(call link)

$(ARCHIVE): $(filter-out %/cli/main.o,$(OBJECTS))
	$(Q)rm -f $@ && $(AR) qcs $@ $^

check-libraries: | $(AFTER_SETUP)
	@$(PKG_CONFIG) --print-errors --short-errors --exists $(LIBRARIES) || { \
		echo "A library is missing. On Debian run 'make setup'; elsewhere see docs/install.md."; \
		exit 1; } >&2
	@$(PKG_CONFIG) --atleast-version=$(LEAST_LIBBPF) libbpf || { \
		echo "libbpf $$($(PKG_CONFIG) --modversion libbpf) is too old: pyspybpf needs" \
			"$(LEAST_LIBBPF) or later. docs/install.md says how to use another."; \
		exit 1; } >&2

# Rewritten only when it would differ, so that SANITIZE=1 or another compiler rebuilds everything.
$(BUILD)/options: export OPTIONS = $(CC) $(CLANG) $(call headers_of,$(LIBRARIES)) $(CPPFLAGS) \
	$(ALL_CFLAGS) $(LDFLAGS) $(STATIC)
$(BUILD)/options: check-libraries
	@mkdir -p $(@D)
	@echo "$$OPTIONS" | cmp -s - $@ || echo "$$OPTIONS" >$@

$(BUILD)/obj/%.o: %.c Makefile $(BUILD)/options | $(AFTER_SETUP)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.bpf.o: %.bpf.c Makefile $(BUILD)/options | $(AFTER_SETUP)
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -MMD -MP -c -o $@ $<

# Each file in bpf/sources is part of the one BPF object.
BPF_SOURCES := $(sort $(wildcard bpf/sources/*.h))
$(BUILD)/obj/bpf/sampler.bpf.o: $(BPF_SOURCES)
%/bpf/sampler.bpf.o %/bpf/sampler.bpf.ok: BPF_FLAGS += $(addprefix -include ,$(BPF_SOURCES))

# Linking through bpftool drops the DWARF and keeps the BTF that CO-RE needs.
$(SKELETON): $(BUILD)/obj/bpf/sampler.bpf.o
	$(call say,SKEL,$@)
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen object $(@D)/sampler.o $<
	$(Q)$(BPFTOOL) gen skeleton $(@D)/sampler.o name sampler_bpf >$@

$(filter $(BUILD)/obj/src/sampler/%,$(OBJECTS)): $(SKELETON)

-include $(wildcard $(addprefix $(BUILD)/obj/,*/*.d */*/*.d */*/*/*.d */*/*/*/*.d))
include $(wildcard src/*/*.mk src/*/*/*.mk) deploy/deploy.mk $(wildcard tests/*.mk) $(wildcard tests/*/*.mk)
