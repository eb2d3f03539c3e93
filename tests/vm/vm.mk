# Tests on other kernels, under QEMU. ONLY="amd64-5.10 systemd" picks guests, and TESTS their tests.

.PHONY: deps-vm test-vm test-vm-short vm-short-guest vm-programs-arm64

VM_GUESTS := amd64-5.10 amd64-6.1 amd64-6.12 arm64-6.1 arm64-6.12 arm64-16k settings systemd
VM_CHOSEN := $(filter $(if $(ONLY),$(ONLY) $(addsuffix -%,$(ONLY)),%),$(VM_GUESTS))

# Emulation is tens of times slower, so these assert behaviour, and not rates, shares or times.
VM_TESTS := $(shell sed 's/\#.*//' tests/vm/tests.txt)
VM_AARCH64_TESTS := $(shell sed 's/\#.*//' tests/vm/aarch64-tests.txt)
VM_SHORT_TESTS := two_crossed_mutexes a_stop_does_not_hide every_kind_of_lock_is_named \
	call_chain_is_exact frames_in_the_vdso_are_shown stop_never_causes_no_stop

deps-vm: deps deps-cross
	scripts/install-packages tests/vm/packages.txt

ifneq ($(filter deps-vm,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

vm-programs-arm64:
	@$(MAKE) ARCH=aarch64 BUILD=$(BUILD)/aarch64 test-programs

$(BUILD)/targets/locking.debug: tests/targets/locking.c $(wildcard tests/targets/*.h)
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(TARGET_FLAGS) -g -o $@ $<

$(BUILD)/targets/locking.stripped: $(BUILD)/targets/locking.debug
	$(call step,STRIP) strip -o $@ $<

test-vm: $(if $(filter amd64-% settings systemd,$(VM_CHOSEN)),test-programs) \
	$(if $(filter arm64-%,$(VM_CHOSEN)),vm-programs-arm64) \
	$(if $(filter systemd,$(VM_CHOSEN)),deb $(BUILD)/targets/locking.stripped)
	$(if $(strip $(VM_CHOSEN)),,$(error No guest matches '$(ONLY)'; there are $(VM_GUESTS)))
	@TESTS='$(TESTS)' USUAL_TESTS='$(VM_TESTS)' AARCH64_TESTS='$(VM_AARCH64_TESTS)' \
		tests/vm/run $(BUILD) $(VM_CHOSEN)

# Downloads and boots that guest, so that CI can do so while it waits for other tests.
vm-short-guest: vm-programs-arm64
	@GUEST_ROOT=small tests/vm/boot arm64 trixie $(BUILD)/aarch64 true

test-vm-short: vm-programs-arm64
	@GUEST_ROOT=small TESTS='$(TESTS)' USUAL_TESTS='$(VM_SHORT_TESTS)' tests/vm/run $(BUILD) arm64-6.12
