# The agent loads its network libraries when it needs them, which a static program cannot do.
ALL_CPPFLAGS += $(if $(STATIC),-DPYSPYBPF_STATIC)
