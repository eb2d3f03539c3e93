# The static program, the man page and completions, installation, the tarball and the .deb.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/stacktap
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
DATADIR ?= $(PREFIX)/share/stacktap

HELP := $(BUILD)/help
HELP_FILES := $(HELP)/stacktap.1 $(HELP)/stacktap.bash $(HELP)/stacktap.zsh
UNITS := $(notdir $(wildcard packaging/systemd/*.service))
DOCS := $(wildcard docs/*.*)

.PHONY: static install uninstall dist deb test-release

static: $(BUILD)/stacktap-static

STAND_INS := packaging/static/stand_ins
WRAPPED = $(shell sed -n 's/^STAND_IN(\(.*\));/\1/p' $(STAND_INS).c)

# The linker warns of a function that needs a stand-in, and WERROR makes that an error.
# Symbols stay, so that the program can be profiled itself. libdw.a calls libbz2.
# Some builds of libelf.a have a crc32() of their own, which would clash with zlib's if it came first.
# With a run path, a static PIE crashes as glibc starts.
RUN_PATH := -Wl,-rpath%
STATIC_FLAGS = $(filter-out $(RUN_PATH),$(LDFLAGS)) -static-pie -Wl,--gc-sections,--strip-debug \
	$(WRAPPED:%=-Wl,--wrap=%) $(WERROR:-Werror=-Wl,--fatal-warnings)

$(BUILD)/stacktap-static: $(CLI_OBJECTS) $(BUILD)/$(STAND_INS).o \
	$(BUILD)/packaging/static/elfutils_search.o $(BUILD)/libstacktap.a
	$(call step,LINK) $(CC) $(CFLAGS) $(STATIC_FLAGS) -o $@ $^ -Wl,-u,crc32 -lz \
		$(BINUTILS_LIBRARIES) $(SYSTEM_LIBRARIES) -lbz2

# Else `sudo make install` would make them, and leave files of root's in the build directory.
all demo: $(HELP_FILES)

$(HELP)/table: $(BUILD)/stacktap packaging/help/tabulate packaging/help/tabulate.awk
	@mkdir -p $(@D)
	$(call step,GEN) packaging/help/tabulate $(EMULATOR) $< >$@

$(HELP)/stacktap.1: packaging/help/man.awk $(HELP)/table packaging/help/stacktap.1
	$(call step,GEN) awk -v version=$(VERSION) -f $^ >$@

$(HELP)/stacktap.%sh: packaging/help/stacktap.%sh $(HELP)/table
	$(call step,GEN) grep -E '^(command|operand|option)' $(HELP)/table | sed -e '/^@TABLE@$$/{r /dev/stdin' -e 'd}' $< >$@

install: $(BUILD)/stacktap $(HELP_FILES)
	install -D $(BUILD)/stacktap '$(DESTDIR)$(BINDIR)/stacktap'
	install -D -m 644 $(HELP)/stacktap.1 '$(DESTDIR)$(MANDIR)/man1/stacktap.1'
	install -D -m 644 $(HELP)/stacktap.bash '$(DESTDIR)$(BASHDIR)/stacktap'
	install -D -m 644 $(HELP)/stacktap.zsh '$(DESTDIR)$(ZSHDIR)/_stacktap'
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)' README.md
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)/docs' $(DOCS)
	install -D -m 644 packaging/systemd/stacktap.sysusers '$(DESTDIR)$(SYSUSERSDIR)/stacktap.conf'
	install -D -m 644 -t '$(DESTDIR)$(DATADIR)' packaging/prometheus/stacktap.rules.yml
	for unit in $(UNITS); do \
		sed 's|^ExecStart=[^ ]*|ExecStart=$(if $(word 2,$(BINDIR)),"$(BINDIR)/stacktap",$(BINDIR)/stacktap)|' \
			packaging/systemd/$$unit | install -D -m 644 /dev/stdin '$(DESTDIR)$(UNITDIR)'/$$unit || exit; \
	done

uninstall:
	$(RM) '$(DESTDIR)$(BINDIR)/stacktap' '$(DESTDIR)$(MANDIR)/man1/stacktap.1' \
		'$(DESTDIR)$(BASHDIR)/stacktap' '$(DESTDIR)$(ZSHDIR)/_stacktap' \
		'$(DESTDIR)$(SYSUSERSDIR)/stacktap.conf' $(UNITS:%='$(DESTDIR)$(UNITDIR)/%')
	$(RM) $(addprefix '$(DESTDIR)$(DOCDIR)'/,README.md $(DOCS))
	$(RM) '$(DESTDIR)$(DATADIR)/stacktap.rules.yml'
	for folder in '$(DESTDIR)$(DOCDIR)/docs' '$(DESTDIR)$(DOCDIR)' '$(DESTDIR)$(DATADIR)'; do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; \
	done

dist:
	@[ -e .git ] || { echo 'make dist packs a commit, so it needs a git checkout.' >&2; exit 1; }
	@[ -z "$$(git status --porcelain)" ] || echo 'The tarball leaves out what is not committed.' >&2
	@mkdir -p $(BUILD)
	git -c tar.umask=022 -c core.autocrlf=false archive --prefix=stacktap-$(VERSION)/ \
		-o $(BUILD)/stacktap-$(VERSION).tar HEAD
	gzip -9nf $(BUILD)/stacktap-$(VERSION).tar

DEB_DIRECTORY ?= $(BUILD)
DEB_TREE := $(DEB_DIRECTORY)/deb/debian/stacktap

deb: $(BUILD)/stacktap $(HELP_FILES)
	$(RM) -r $(DEB_DIRECTORY)/deb
	$(MAKE) -s install DESTDIR=$(DEB_TREE) PREFIX=/usr ZSHDIR=/usr/share/zsh/vendor-completions \
		UNITDIR=$(or $(shell pkg-config --variable=systemdsystemunitdir systemd 2>/dev/null),/lib/systemd/system)
	SYSROOT=$(SYSROOT) DEBIAN_ARCH=$(DEBIAN_ARCH) TOOL_PREFIX=$(TOOL_PREFIX) \
		packaging/debian/pack $(DEB_DIRECTORY)/deb $(VERSION) $(DEB_DIRECTORY)

# Builds from nothing several times, which is too slow for `make test`.
test-release:
	@tests/release/run $(VERSION) $(ONLY)

# A sanitizer's runtime cannot be linked statically.
test-programs: $(HELP_FILES) $(if $(findstring -fsanitize,$(CFLAGS)),,$(BUILD)/stacktap-static)

-include $(BUILD)/$(STAND_INS).d
