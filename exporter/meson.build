web_sources = files(
  'http_accept.c',
  'http_auth.c',
  'http_clients.c',
  'http_pages.c',
  'http_passwords.c',
  'http_process.c',
  'http_routes.c',
  'http_tls.c',
  'openmetrics.c',
  'web.c',
  'web_listen.c',
  'web_message.c',
)

web_deps = [
  dependency('glib-2.0', version: '>=2.56'),
  dependency('gnutls', version: '>=3.6'),
  dependency('libmicrohttpd', version: '>=0.9.59'),
  dependency('libsystemd'),
  dependency('libxcrypt'),
  dependency('threads'),
  dependency('zlib'),
]
