# Building for another ARCH. Debian's libraries for it are unpacked under BUILD, since some of them
# cannot be installed beside this machine's own.

ifneq ($(ARCH),aarch64)
$(error ARCH must be aarch64, or this machine's own)
endif

BUILD ?= build/$(ARCH)
SYSROOT := $(abspath $(BUILD))/sysroot
DEBIAN_ARCH := arm64
TOOL_PREFIX := $(ARCH)-linux-gnu-

# The compiler has a C library of its own, which must not come before the one that the others need.
SYSROOT_FLAGS := --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib/$(ARCH)-linux-gnu \
	-Wl,-rpath-link,$(SYSROOT)/usr/lib/$(ARCH)-linux-gnu
override CC := $(TOOL_PREFIX)gcc $(SYSROOT_FLAGS)
override CXX := $(TOOL_PREFIX)g++ $(SYSROOT_FLAGS)
override AR := $(TOOL_PREFIX)ar
export PKG_CONFIG_LIBDIR := $(SYSROOT)/usr/lib/$(ARCH)-linux-gnu/pkgconfig
EMULATOR := qemu-$(ARCH) -L $(SYSROOT)

.DEFAULT_GOAL := all
$(SYSROOT):
	scripts/unpack-debian "$$(scripts/debian-suite)" $(DEBIAN_ARCH) $@ check \
		$$(sed -n '/^# The program/,/^$$/{s/ .*//; /^dpkg/d; /-dev$$/p}' packages.txt)
