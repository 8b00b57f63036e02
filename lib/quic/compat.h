/* ngtcp2 0.12 and 1.x behind the names of 1.x. No other file looks at the version. */
#pragma once

#include <ngtcp2/ngtcp2.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_gnutls.h>

#include "base/bytes.h"

#if NGTCP2_VERSION_NUM < 0x010000

typedef ngtcp2_connection_close_error ngtcp2_ccerr;
typedef ngtcp2_conn_stat ngtcp2_conn_info;
typedef ngtcp2_crypto_level ngtcp2_encryption_level;
typedef int lg_compat_id_status;

#define LG_COMPAT_BBR NGTCP2_CC_ALGO_BBR2

#define NGTCP2_ENCRYPTION_LEVEL_1RTT NGTCP2_CRYPTO_LEVEL_APPLICATION
#define ngtcp2_ccerr_default ngtcp2_connection_close_error_default
#define ngtcp2_ccerr_set_transport_error ngtcp2_connection_close_error_set_transport_error
#define ngtcp2_ccerr_set_liberr ngtcp2_connection_close_error_set_transport_error_liberr
#define ngtcp2_ccerr_set_tls_alert ngtcp2_connection_close_error_set_transport_error_tls_alert
#define ngtcp2_conn_get_conn_info ngtcp2_conn_get_conn_stat

static inline ngtcp2_ccerr lg_compat_peer_close(ngtcp2_conn *conn)
{
	ngtcp2_ccerr close;

	ngtcp2_conn_get_connection_close_error(conn, &close);
	return close;
}

static inline struct lg_span lg_compat_token(const ngtcp2_pkt_hd *header)
{
	return (struct lg_span){ header->token.base, header->token.len };
}

static inline void lg_compat_set_retry(ngtcp2_settings *settings, ngtcp2_transport_params *params,
				       struct lg_span token)
{
	settings->token = (ngtcp2_vec){ (uint8_t *)token.p, token.len };
	params->retry_scid_present = 1;
}

#else

typedef ngtcp2_connection_id_status_type lg_compat_id_status;

#define LG_COMPAT_BBR NGTCP2_CC_ALGO_BBR

static inline ngtcp2_ccerr lg_compat_peer_close(ngtcp2_conn *conn)
{
	return *ngtcp2_conn_get_ccerr(conn);
}

static inline struct lg_span lg_compat_token(const ngtcp2_pkt_hd *header)
{
	return (struct lg_span){ header->token, header->tokenlen };
}

static inline void lg_compat_set_retry(ngtcp2_settings *settings, ngtcp2_transport_params *params,
				       struct lg_span token)
{
	settings->token = token.p;
	settings->tokenlen = token.len;
	settings->token_type = NGTCP2_TOKEN_TYPE_RETRY;
	params->retry_scid_present = 1;
	params->original_dcid_present = 1;
}

#endif
