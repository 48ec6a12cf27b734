AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/include $(DEPS_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wconversion -Wshadow $(WERROR) $(HARDENING_CFLAGS)
AM_LDFLAGS = $(HARDENING_LDFLAGS)
ARFLAGS = cr

# Everything but the command line is one archive, which the program and the tests link.
noinst_LIBRARIES = libdnstide.a
libdnstide_a_SOURCES =
LDADD = libdnstide.a $(CMOCKA_LIBS) $(DEPS_LIBS) -lm

bin_PROGRAMS = dnstide
dnstide_SOURCES =
dnstide_LDADD = libdnstide.a $(DEPS_LIBS) -lm

unit_tests =
dist_man_MANS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_PROGRAMS =
EXTRA_DIST = LICENSE include

include mk/core.am
include mk/workload.am
include mk/server.am
include mk/text.am
include mk/experiment.am
include mk/report.am
include mk/replay.am
include mk/project.am
