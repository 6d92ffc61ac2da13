/* TLS, with certificates that the test makes. */
#include "net/http.h"
#include "support/harness.h"
#include "support/mock_server.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

/* Writes a self-signed certificate and its key to one file, and gives the path. */
static const char *make_identity(const char *file_name, const char *alternative_name) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)file_name, -1, -1,
                               0);
    X509_set_version(certificate, X509_VERSION_3);
    X509_set_issuer_name(certificate, name);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -60);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key);
    X509_EXTENSION *names = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, alternative_name);
    X509_add_ext(certificate, names, -1);
    X509_EXTENSION_free(names);
    assert_true(X509_sign(certificate, key, EVP_sha256()));
    const char *path = temp_path(file_name);
    BIO *file = BIO_new_file(path, "w");
    assert_true(PEM_write_bio_X509(file, certificate));
    assert_true(PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    BIO_free(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return path;
}

typedef struct tls_server {
    SSL_CTX *context;
    mock_server *mock;
    _Atomic bool offered_http2;
} tls_server;

static struct bufferevent *accept_tls(struct event_base *base, void *data) {
    return bufferevent_openssl_socket_new(base, -1, SSL_new(((tls_server *)data)->context),
                                          BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

static int note_protocols(SSL *ssl, const unsigned char **out, unsigned char *out_length,
                          const unsigned char *offered, unsigned length, void *data) {
    ((tls_server *)data)->offered_http2 = memmem(offered, length, "\2h2", 3) != NULL;
    return SSL_TLSEXT_ERR_NOACK;
}

static tls_server *tls_server_new(const char *identity, const char *trusted_client) {
    tls_server *server = calloc(1, sizeof *server);
    SSL_CTX *context = server->context = SSL_CTX_new(TLS_server_method());
    assert_true(SSL_CTX_use_certificate_chain_file(context, identity));
    assert_true(SSL_CTX_use_PrivateKey_file(context, identity, SSL_FILETYPE_PEM));
    SSL_CTX_set_alpn_select_cb(context, note_protocols, server);
    if (trusted_client) {
        assert_true(SSL_CTX_load_verify_file(context, trusted_client));
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    }
    server->mock = mock_server_new(&(mock_server_options){.tls = accept_tls, .data = server});
    return server;
}

static void tls_server_free(tls_server *server) {
    mock_server_free(server->mock);
    SSL_CTX_free(server->context);
    free(server);
}
OA_DEFINE_AUTO(tls_server);

static oa_status get(const char *url, oa_http_options options) {
    OA_AUTO(oa_http) http = NULL;
    OA_AUTO(oa__http_response) response = NULL;
    OA_TRY(oa_http_new(&options, &http, ERR));
    return oa__http_send(http, &(oa__http_request){.url = url}, &response, ERR);
}

static void trusts_only_the_given_authority(void **state) {
    const char *identity = make_identity("server", "IP:127.0.0.1");
    OA_AUTO(tls_server) server = tls_server_new(identity, NULL);
    const char *url = mock_server_url(server->mock);
    /* Holds the pool, and its verified connection, open throughout. */
    OA_AUTO(oa_http) trusting = NULL;
    OA_AUTO(oa__http_response) response = NULL;
    assert_ok(oa_http_new(&(oa_http_options){.ca_file = identity}, &trusting, ERR));
    assert_ok(oa__http_send(trusting, &(oa__http_request){.url = url}, &response, ERR));

    assert_fails(get(url, (oa_http_options){0}), OA_ERR_IO, NULL, "self-signed certificate");
    assert_false(oa_error_is_transient(*ERR));
    assert_fails(get(url, (oa_http_options){.ca_file = make_identity("other", "IP:127.0.0.1")}),
                 OA_ERR_IO, NULL, "untrusted certificate");
    assert_int_equal(mock_server_count(server->mock), 1);
    setenv("SSL_CERT_FILE", identity, true);
    assert_ok(get(url, (oa_http_options){0}));
    unsetenv("SSL_CERT_FILE");
}

static void checks_the_host_name(void **state) {
    const char *identity = make_identity("server", "DNS:elsewhere.invalid");
    OA_AUTO(tls_server) server = tls_server_new(identity, NULL);
    assert_fails(get(mock_server_url(server->mock), (oa_http_options){.ca_file = identity}),
                 OA_ERR_IO, NULL, "name matches");
}

static void presents_a_client_certificate(void **state) {
    const char *identity = make_identity("server", "IP:127.0.0.1");
    const char *client = make_identity("client", "DNS:client.invalid");
    OA_AUTO(tls_server) server = tls_server_new(identity, client);
    const char *url = mock_server_url(server->mock);
    assert_fails(get(url, (oa_http_options){.ca_file = identity}), OA_ERR_IO, NULL, NULL);
    assert_ok(get(url, (oa_http_options){
                           .ca_file = identity, .certificate_file = client, .key_file = client}));
    assert_int_equal(mock_server_count(server->mock), 1);
}

static void names_a_file_that_cannot_be_used(void **state) {
    OA_AUTO(tls_server) server = tls_server_new(make_identity("server", "IP:127.0.0.1"), NULL);
    const char *url = mock_server_url(server->mock);
    assert_fails(get(url, (oa_http_options){.ca_file = temp_path("absent.pem")}), OA_ERR_NOT_FOUND,
                 NULL, "absent.pem");
    assert_fails(get(url, (oa_http_options){.ca_file = temp_file("junk.pem", "junk")}),
                 OA_ERR_INVALID, NULL, "junk.pem");
}

static void offers_http2_only_if_asked(void **state) {
    const char *identity = make_identity("server", "IP:127.0.0.1");
    OA_AUTO(tls_server) server = tls_server_new(identity, NULL);
    const char *url = mock_server_url(server->mock);
    assert_ok(get(url, (oa_http_options){.ca_file = identity, .http2 = OA_ON}));
    assert_true(server->offered_http2);
    assert_ok(get(url, (oa_http_options){.ca_file = identity}));
    assert_false(server->offered_http2);
}

static void a_handshake_that_never_comes_times_out(void **state) {
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    assert_true(bind(listener, (struct sockaddr *)&address, size) == 0 &&
                listen(listener, 1) == 0 &&
                getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    char url[32];
    (void)snprintf(url, sizeof url, "https://127.0.0.1:%u", ntohs(address.sin_port));
    assert_fails(get(url, (oa_http_options){.connect_timeout_ms = 50}), OA_ERR_TIMEOUT, NULL,
                 "while connecting");
    close(listener);
}

static void a_proxy_that_refuses_the_tunnel_is_not_the_answer(void **state) {
    OA_AUTO(tls_server) server = tls_server_new(make_identity("server", "IP:127.0.0.1"), NULL);
    OA_AUTO(mock_server) proxy = mock_server_new(NULL);
    mock_server_queue(proxy, &(mock_reply){.status = 407});
    char with_password[64];
    (void)snprintf(with_password, sizeof with_password, "http://me:secret@%s",
                   mock_server_url(proxy) + 7);
    assert_fails(get(mock_server_url(server->mock), (oa_http_options){.proxy = with_password}),
                 OA_ERR_IO, NULL, "the proxy answered HTTP 407");
    assert_lacks(oa_error_summary(*ERR), "secret");
    assert_string_equal(mock_server_request(proxy, 0)->method, "CONNECT");
}

int main(void) {
    return RUN_TESTS(TEST(trusts_only_the_given_authority), TEST(checks_the_host_name),
                     TEST(presents_a_client_certificate), TEST(names_a_file_that_cannot_be_used),
                     TEST(offers_http2_only_if_asked), TEST(a_handshake_that_never_comes_times_out),
                     TEST(a_proxy_that_refuses_the_tunnel_is_not_the_answer));
}
