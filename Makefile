# make            builds build/stacktap
# make deps       installs the system packages that the build and the tests need
# make deps-build installs only those that the build needs
# make demo       samples a sample program and leaves a flame graph
# make test       runs the tests; make bench and make lint are beside it, in tests/*.mk
# make install    installs under PREFIX; make static, dist and deb are beside it, in packaging/*.mk
#
# V=1 shows each command.
# BUILD=DIR keeps builds with different CC or CFLAGS apart.
# ARCH=aarch64 cross-builds into build/aarch64, after make deps-cross.
# ELFUTILS=PREFIX builds against the elfutils under that absolute path.

VERSION := 0.1.0
ARCH := $(shell uname -m)
ifneq ($(ARCH),$(shell uname -m))
include packaging/cross.mk
endif
BUILD ?= build
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition \
	-Wformat=2 -Wvla -Wundef -Wwrite-strings $(WERROR)
PROJECT_FLAGS := -std=gnu11 -pthread -I. -I$(BUILD) -D_GNU_SOURCE -DSTACKTAP_VERSION='"$(VERSION)"' \
	$(WARNINGS)
COMPILE = $(CC) $(PROJECT_FLAGS) $(FILE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP

# $(call step,WORD) before a command prints the word and the target in its place.
ifeq ($(V),1)
step =
else ifneq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
step = @
else
step = @printf '  %-6s %s\n' '$(1)' '$@';
endif

ifdef ELFUTILS
override CPPFLAGS += -isystem $(ELFUTILS)/include
override LDFLAGS += -L$(ELFUTILS)/lib -Wl,-rpath,$(ELFUTILS)/lib
endif

# binutils' shared libraries have a private ABI, so they are always linked in.
# libsframe exists, and is needed, from binutils 2.40 on.
SFRAME = $(if $(wildcard $(SYSROOT)/usr/lib/$(ARCH)-linux-gnu/libsframe.a $(shell $(CC) -print-file-name=libsframe.a)),-lsframe)
BINUTILS_LIBRARIES = -lopcodes -lbfd $(SFRAME) -liberty
SYSTEM_LIBRARIES = -ldeflate -ldw -lelf -levent_extra -levent_core -ljansson -llzma \
	-lncursesw -ltinfo -lprotobuf-c -lseccomp -lzstd -lz -lm -pthread
LIBRARIES = -Wl,-Bstatic $(BINUTILS_LIBRARIES) -Wl,-Bdynamic $(SYSTEM_LIBRARIES)

# binutils 2.39 gave init_disassemble_info() another parameter, and no macro to tell by.
# Asked only when that file is built, since in `make deps demo` the header comes later.
$(BUILD)/symbolize/opcodes.o $(BUILD)/lint/symbolize/opcodes.c.ok: FILE_FLAGS = \
	$(shell $(CC) $(CPPFLAGS) -DPACKAGE -E -include dis-asm.h -x c /dev/null \
	2>/dev/null | grep -q fprintf_styled_ftype && echo -DOPCODES_HAVE_STYLES)

# Each may include only those after it, which `make lint` checks.
FOLDERS := cli daemon server inspect report flamegraph sampler runtime target unwind store \
	symbolize profile arch base

# $(call sources_in,FOLDERS) leaves out the files of other architectures.
OTHER_ARCH := $(filter-out $(ARCH),x86_64 aarch64)
sources_in = $(sort $(shell find $(1) -name '*.c' ! -path '*$(OTHER_ARCH)*'))
LIBRARY_SOURCES := $(call sources_in,$(filter-out cli,$(FOLDERS)))
CLI_SOURCES := $(sort $(shell find cli -name '*.c'))
ALL_SOURCES = $(LIBRARY_SOURCES) $(CLI_SOURCES) $(TEST_SOURCES)
PPROF_CODE := $(BUILD)/profile/formats/pprof.pb-c
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(PPROF_CODE).o
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all clean deps deps-build deps-cross demo FORCE
.DELETE_ON_ERROR:

all: $(BUILD)/stacktap

$(BUILD)/stacktap: $(CLI_OBJECTS) $(BUILD)/libstacktap.a
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/libstacktap.a: $(LIBRARY_OBJECTS) $(BUILD)/sources
	$(call step,AR) $(RM) $@ && $(AR) rcs $@ $(filter %.o,$^)

# Changes only when a source file comes or goes, so that a removed one leaves the programs too.
$(BUILD)/sources: FORCE
	@mkdir -p $(@D)
	@echo '$(ALL_SOURCES)' | cmp -s - $@ || echo '$(ALL_SOURCES)' >$@

$(BUILD)/%.o: %.c Makefile | $(SYSROOT)
	@mkdir -p $(@D)
	$(call step,CC) $(COMPILE) -c -o $@ $<

$(BUILD)/%.pb-c.c $(BUILD)/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	$(call step,PROTOC) protoc-c --c_out=$(BUILD) $<

$(PPROF_CODE).o: $(PPROF_CODE).c $(PPROF_CODE).h Makefile | $(SYSROOT)
	$(call step,CC) $(COMPILE) -c -o $@ $<

$(filter $(BUILD)/profile/formats/pprof_%,$(LIBRARY_OBJECTS)): $(PPROF_CODE).h

deps:
	scripts/install-packages packages.txt

deps-build:
	scripts/install-packages packages.txt 'The program'

deps-cross: deps-build
	scripts/install-packages packaging/cross-packages.txt

# The goals after deps need its packages, so they wait for it, also under -j.
ifneq ($(filter deps deps-%,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

demo: $(BUILD)/stacktap $(BUILD)/targets/bakery
	$(BUILD)/stacktap record --threads -o demo.svg -- $(BUILD)/targets/bakery 3
	@echo 'Open demo.svg in a browser.'

$(BUILD)/flamegraph/flamegraph.o: $(wildcard flamegraph/viewer/*)
$(BUILD)/server/routes.o: $(wildcard server/page/*)

clean:
	$(RM) -r $(BUILD)

include packaging/packaging.mk
include tests/fuzz/fuzz.mk
include tests/tests.mk
include tests/lint.mk
include tests/real/real.mk
include tests/vm/vm.mk
-include $(LIBRARY_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
