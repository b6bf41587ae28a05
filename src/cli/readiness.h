/* A service manager's view of a server. */
#pragma once

/* Tells systemd that the server is serving, if systemd started it and asked to be told. */
void ny_readiness_announce(void);
