# Installing and packaging. docs/install.md describes the targets.

MANUAL := $(BUILD)/manual
MANUAL_FILES := $(addprefix $(MANUAL)/pyspybpf.,1 bash zsh)
# The program's tables, with a main() that prints them into a template.
FILL := $(MANUAL)/fill

# What `install` copies, as MODE:SOURCE:PATH, the last under PREFIX.
INSTALLED := \
	755:$(PROGRAM):bin/pyspybpf \
	644:$(MANUAL)/pyspybpf.1:share/man/man1/pyspybpf.1 \
	644:$(MANUAL)/pyspybpf.bash:share/bash-completion/completions/pyspybpf \
	644:$(MANUAL)/pyspybpf.zsh:share/zsh/site-functions/_pyspybpf \
	644:deploy/systemd/pyspybpf.service.in:lib/systemd/system/pyspybpf.service \
	644:deploy/systemd/sysusers.conf:lib/sysusers.d/pyspybpf.conf \
	644:deploy/systemd/sys-admin.conf:share/pyspybpf/sys-admin.conf \
	$(foreach file,LICENSE README.md $(wildcard docs/*.*),644:$(file):share/doc/pyspybpf/$(file))
# Those of them that name PREFIX, which is known only when they are installed.
WITH_PREFIX := share/man/man1/pyspybpf.1 lib/systemd/system/pyspybpf.service
field = $(word $(1),$(subst :, ,$(2)))
under_prefix = '$(DESTDIR)$(PREFIX)/$(1)'

define install_row
$(Q)install -D -m $(call field,1,$(1)) $(call field,2,$(1)) $(call under_prefix,$(call field,3,$(1)))

endef

SET_uninstall := build
SET_manual := build
SET_deb := build
SET_image-root := build

.PHONY: install uninstall manual deb image-root

manual: $(MANUAL_FILES) ## write the man page and the completion scripts to build/manual

install: $(PROGRAM) $(MANUAL_FILES) ## install under PREFIX, and under DESTDIR if given
	$(call say,COPY,$(DESTDIR)$(PREFIX))
	$(foreach row,$(INSTALLED),$(call install_row,$(row)))
	$(Q)sed -i 's|@PREFIX@|$(PREFIX)|' $(foreach path,$(WITH_PREFIX),$(call under_prefix,$(path)))

uninstall: ## remove what install copied
	$(Q)rm -f $(foreach row,$(INSTALLED),$(call under_prefix,$(call field,3,$(row))))
	$(Q)rmdir $(foreach path,doc/pyspybpf/docs doc/pyspybpf pyspybpf,\
		$(call under_prefix,share/$(path))) 2>/dev/null || true

deb: $(PROGRAM) $(MANUAL_FILES) ## build a Debian package in build/
	$(Q)rm -rf $(BUILD)/deb
	$(Q)$(MAKE) --no-print-directory install DESTDIR=$(BUILD)/deb PREFIX=/usr
	$(Q)deploy/debian/make-package.sh $(BUILD)/deb $(VERSION) $(BUILD)

image-root: $(PROGRAM) ## put the container image's files in build/image-root
	$(call say,ROOT,$(BUILD)/image-root)
	$(Q)rm -rf $(BUILD)/image-root
	$(Q)deploy/image/make-root.sh $(PROGRAM) $(BUILD)/image-root

$(FILL): $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard deploy/manual/*.c)) $(ARCHIVE)
	$(call link)

$(MANUAL_FILES): $(MANUAL)/%: deploy/manual/%.in $(FILL)
	$(call say,FILL,$@)
	$(Q)sed 's/@VERSION@/$(VERSION)/' $< | $(FILL) >$@

ifneq ($(STATIC),)
$(PROGRAM): $(BUILD)/obj/deploy/static_accounts.o
endif
