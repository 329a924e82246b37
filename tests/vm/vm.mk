# Tests in QEMU guests, and the cross-build for the arm64 one.

KERNELS ?= 5.10 6.1 6.12
ARM64_ROOT := $(PYSPYBPF_CACHE)/roots/arm64
ARM64_PACKAGES = dash coreutils python3 $(shell tests/install-packages.sh --list-libraries)

.PHONY: test-vm arm64

test-vm: $(PROGRAM) $(if $(filter arm64,$(KERNELS)),arm64) ## test in QEMU guests; KERNELS= chooses
	$(call run_pytest,tests/vm $(addprefix --kernel=,$(KERNELS)))

arm64: | $(AFTER_SETUP) ## cross-build build/arm64/pyspybpf
	$(Q)tests/vm/fetch-root.sh bookworm arm64 $(ARM64_ROOT) $(ARM64_PACKAGES)
	$(Q)$(MAKE) --no-print-directory all BUILD=$(BUILD)/arm64 SANITIZE= AR=aarch64-linux-gnu-ar \
		CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
		PKG_CONFIG='env PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
			PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig $(PKG_CONFIG)'
