/* A program whose intel-ipsec-mb claims to be another version than the one in its headers. */
#include "unit.h"

#include "net/tls_context.h"

/* The program's own definition takes the place of the shared library's. */
unsigned imb_get_version(void);
unsigned imb_get_version(void)
{
    return 0x7f0000;
}

TEST(openssl_takes_its_place)
{
    TlsClientSettings settings = {.host = "a", .alpn = "h2", .insecure = true};
    TlsContext *context = tls_client_new(&settings, &(Error){0});
    assert_int_equal(context->records, TLS_RECORDS_EVP);
    tls_free(context);

    settings.records = TLS_RECORDS_IPSEC_MB;
    assert_null(tls_client_new(&settings, &(Error){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(openssl_takes_its_place)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
