/* IP addresses of both families in one type: IPv4 is held mapped into IPv6. */
#pragma once

#include <netinet/in.h>

#include "common/text.h"

typedef struct in6_addr Address;

Address address_from_bytes(int family, const void *bytes);
bool address_parse(const char *text, Address *address);
Phrase address_text(const Address *address);
bool address_is_ipv4(const Address *address);
bool address_is_loopback(const Address *address);
bool address_equal(const Address *left, const Address *right);

/* The first address of the subnet. `prefix` counts in the address's own family. */
Address address_subnet(const Address *address, unsigned prefix);
