# make lint checks every file; make build/lint/base/text.c.ok checks one. Only what changed is redone.

LINT := $(BUILD)/lint
# Tests know the line numbers of tests/sources, so those are left as they are.
C_FILES := $(sort $(shell find $(FOLDERS) packaging tests \( -name node_modules -o -path tests/sources \) -prune -o \
	\( -name '*.[ch]' -o -name '*.cc' \) -print))
SHELL_FILES := .ci/run $(wildcard scripts/*) tests/real/run tests/real/headlines.sh tests/real/healthy.sh \
	tests/real/unpack-servers tests/glibc/run tests/glibc/unpack tests/release/run \
	tests/runtimes/install tests/runtimes/run tests/vm/boot tests/vm/init tests/vm/run \
	tests/vm/initramfs-init $(wildcard tests/vm/*.sh) \
	packaging/debian/pack packaging/help/tabulate packaging/help/stacktap.bash

# A small part of the analyser's usual budget for each function keeps the whole tree within minutes.
TIDY_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=25000 -DSOURCE_DIRECTORY='"."'

.PHONY: lint lint-includes lint-proc lint-shell lint-scripts

lint: $(C_FILES:%=$(LINT)/%.ok) lint-includes lint-proc lint-shell lint-scripts

# The object stands for the headers that the file includes, generated ones too.
$(LINT)/%.c.ok: %.c $(BUILD)/%.o .clang-format .clang-tidy
	@mkdir -p $(@D)
	$(call step,FORMAT) clang-format --dry-run -Werror $<
	$(call step,TIDY) clang-tidy --quiet $< -- $(PROJECT_FLAGS) $(FILE_FLAGS) $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

OTHER_FILES := $(foreach file,$(filter %.c,$(C_FILES)),$(if $(findstring $(OTHER_ARCH),$(file)),$(file)))

# Without that architecture's headers, only their form is checked.
$(OTHER_FILES:%=$(LINT)/%.ok): $(LINT)/%.ok: % .clang-format .clang-tidy
	@mkdir -p $(@D)
	$(call step,FORMAT) clang-format --dry-run -Werror $<
	$(call step,TIDY) [ ! -d /usr/$(OTHER_ARCH)-linux-gnu/include ] || clang-tidy --quiet $< -- \
		--target=$(OTHER_ARCH)-linux-gnu $(PROJECT_FLAGS) $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

$(LINT)/%.cc.ok: %.cc .clang-format .clang-tidy
	@mkdir -p $(@D)
	$(call step,FORMAT) clang-format --dry-run -Werror $<
	$(call step,TIDY) clang-tidy --quiet $< -- -std=gnu++17 -I. $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

# clang-tidy sees a header through the files that include it.
$(LINT)/%.h.ok: %.h .clang-format
	@mkdir -p $(@D)
	$(call step,FORMAT) clang-format --dry-run -Werror $<
	@touch $@

.SECONDARY: $(patsubst %.c,$(BUILD)/%.o,$(filter %.c,$(C_FILES)))

lint-includes:
	@scripts/check-includes '$(FOLDERS)' $(filter-out tests/% packaging/%,$(C_FILES))

# Other processes' files are read in one place, so that another source of processes can replace it.
# base/worker.c looks at our own children.
lint-proc:
	@! grep -nP '"/proc(?!/self\b)[/"]' $(filter-out tests/% target/live/% base/worker.c,$(C_FILES)) || \
		{ echo 'only target/live/ may spell a /proc path other than /proc/self'; false; }

lint-shell:
	shellcheck $(SHELL_FILES)

lint-scripts: browser-modules
	npm --prefix tests/browser -s run lint
