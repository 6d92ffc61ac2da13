/* The PostgreSQL server of this test program. It starts on first use, on loopback, and is removed
 * when the program ends, however it ends. postgres_server.py does the work. */
#ifndef OA_TESTS_POSTGRES_SERVER_H
#define OA_TESTS_POSTGRES_SERVER_H

/* The URL of a new, empty database, with its password. It lasts until the next call. */
const char *postgres_new_database(void);
/* Stops the server as a crash would. */
void postgres_stop(void);
/* Starts it again on the same port, and waits until it answers. */
void postgres_start(void);

#endif
