AC_PREREQ([2.69])
AC_INIT([dnstide], [1.0.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AC_CHECK_HEADER([sys/epoll.h], [], [AC_MSG_ERROR([dnstide needs Linux])])

# DNSTIDE_REQUIRE(VARIABLE, PKG-CONFIG NAME, DEBIAN PACKAGE)
AC_DEFUN([DNSTIDE_REQUIRE], [
  PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing; on Debian, install $3])])
  DEPS_CFLAGS="$DEPS_CFLAGS $$1_CFLAGS"
  DEPS_LIBS="$DEPS_LIBS $$1_LIBS"
])

# DNSTIDE_OPTIONAL(VARIABLE, PKG-CONFIG NAME, DEBIAN PACKAGE, SWITCH, FEATURE)
AC_DEFUN([DNSTIDE_OPTIONAL], [
  AC_ARG_WITH([$4], [AS_HELP_STRING([--without-$4], [build without $5])], [], [with_$4=check])
  have_$4=no
  AS_IF([test "$with_$4" != no], [PKG_CHECK_MODULES([$1], [$2], [have_$4=yes], [:])])
  AS_IF([test "$have_$4" = yes],
    [AC_DEFINE([HAVE_$1], [1], [Built with $2, for $5.])
     DEPS_CFLAGS="$DEPS_CFLAGS $$1_CFLAGS"
     DEPS_LIBS="$DEPS_LIBS $$1_LIBS"],
    [test "$with_$4" = yes], [AC_MSG_ERROR([$2 is missing; on Debian, install $3])],
    [AC_MSG_NOTICE([building without $5, which needs $3])])
  AM_CONDITIONAL([HAVE_$1], [test "$have_$4" = yes])
])

DNSTIDE_REQUIRE([LDNS], [ldns], [libldns-dev])
DNSTIDE_REQUIRE([OPENSSL], [openssl >= 3.0], [libssl-dev])
DNSTIDE_REQUIRE([CK], [ck], [libck-dev])
DNSTIDE_REQUIRE([JANSSON], [jansson >= 2.11], [libjansson-dev])
DNSTIDE_OPTIONAL([NGHTTP2], [libnghttp2], [libnghttp2-dev], [nghttp2], [DNS over HTTPS])
DNSTIDE_OPTIONAL([PCAP], [libpcap], [libpcap-dev], [pcap], [replay of captures])
DNSTIDE_OPTIONAL([IDN2], [libidn2], [libidn2-dev], [idn2], [international names])
DNSTIDE_OPTIONAL([ZLIB], [zlib], [zlib1g-dev], [zlib], [gzip input])
AC_SUBST([DEPS_CFLAGS])
AC_SUBST([DEPS_LIBS])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
