#include "net/tls_facts.h"

#include <stdio.h>
#include <time.h>

Span tls_facts_alpn(const SSL *connection)
{
    const uint8_t *name;
    unsigned length;
    SSL_get0_alpn_selected(connection, &name, &length);
    return (Span){(const char *)name, length};
}

/* Names come out as printable ASCII, with other bytes escaped. */
static void describe_name(const X509_NAME *name, char *out, size_t size)
{
    BIO *text = BIO_new(BIO_s_mem());
    if (text && X509_NAME_print_ex(text, name, 0, XN_FLAG_RFC2253) > 0)
        BIO_read(text, out, (int)size - 1);
    BIO_free(text);
}

const char *tls_facts_records(TlsRecords records)
{
    static const char *const RECORDS[] = {[TLS_RECORDS_IPSEC_MB] = "ipsec-mb",
                                          [TLS_RECORDS_EVP] = "evp",
                                          [TLS_RECORDS_LIBSSL] = "libssl"};
    return RECORDS[records];
}

void tls_facts_note_certificate(TlsFacts *facts, const X509 *certificate)
{
    if (!certificate)
        return;
    describe_name(X509_get_subject_name(certificate), facts->subject, sizeof facts->subject);
    describe_name(X509_get_issuer_name(certificate), facts->issuer, sizeof facts->issuer);
    struct tm expires;
    if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &expires) == 1)
        strftime(facts->expires, sizeof facts->expires, "%Y-%m-%dT%H:%M:%SZ", &expires);
}

TlsFacts tls_facts_of(const SSL *connection, TlsRecords records)
{
    TlsFacts facts = {0};
    Span alpn = tls_facts_alpn(connection);
    snprintf(facts.version, sizeof facts.version, "%s", SSL_get_version(connection));
    snprintf(facts.cipher, sizeof facts.cipher, "%s", SSL_get_cipher_name(connection));
    snprintf(facts.records, sizeof facts.records, "%s", tls_facts_records(records));
    snprintf(facts.alpn, sizeof facts.alpn, "%.*s", SPAN_ARGS(alpn));
    tls_facts_note_certificate(&facts, SSL_get0_peer_certificate(connection));
    return facts;
}

const char *tls_facts_alert(int alert)
{
    return alert == SSL_AD_CERTIFICATE_REQUIRED      ? "certificate required"
           : alert == SSL_AD_NO_APPLICATION_PROTOCOL ? "no application protocol"
                                                     : SSL_alert_desc_string_long(alert);
}
