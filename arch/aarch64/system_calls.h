/* AArch64 lacks the calls that newer ones replaced. They get numbers that no call has, so that
 * tables and switches can name them. */
#pragma once

#define SYS_access 1000
#define SYS_chmod 1001
#define SYS_chown 1002
#define SYS_creat 1003
#define SYS_epoll_wait 1004
#define SYS_fork 1005
#define SYS_getdents 1006
#define SYS_link 1007
#define SYS_lstat 1008
#define SYS_mkdir 1009
#define SYS_open 1010
#define SYS_pause 1011
#define SYS_poll 1012
#define SYS_readlink 1013
#define SYS_rename 1014
#define SYS_rmdir 1015
#define SYS_select 1016
#define SYS_stat 1017
#define SYS_symlink 1018
#define SYS_unlink 1019
#define SYS_vfork 1020
