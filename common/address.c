#include "common/address.h"

#include <arpa/inet.h>
#include <string.h>

enum { IPV4_OFFSET = 12 };

Address address_from_bytes(int family, const void *bytes)
{
    Address address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    size_t offset = family == AF_INET ? IPV4_OFFSET : 0;
    memcpy(address.s6_addr + offset, bytes, sizeof address - offset);
    return address;
}

bool address_parse(const char *text, Address *address)
{
    Address bytes;
    int family = text && strchr(text, ':') ? AF_INET6 : AF_INET;
    if (!text || inet_pton(family, text, &bytes) != 1)
        return false;
    *address = address_from_bytes(family, &bytes);
    return true;
}

Phrase address_text(const Address *address)
{
    Phrase phrase;
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address->s6_addr + IPV4_OFFSET, phrase.text, sizeof phrase.text);
    else
        inet_ntop(AF_INET6, address, phrase.text, sizeof phrase.text);
    return phrase;
}

bool address_is_ipv4(const Address *address)
{
    return IN6_IS_ADDR_V4MAPPED(address);
}

bool address_is_loopback(const Address *address)
{
    return address_is_ipv4(address) ? address->s6_addr[IPV4_OFFSET] == IN_LOOPBACKNET
                                    : IN6_IS_ADDR_LOOPBACK(address);
}

bool address_equal(const Address *left, const Address *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

Address address_subnet(const Address *address, unsigned prefix)
{
    Address subnet = *address;
    for (unsigned bit = MIN(prefix, 128) + (address_is_ipv4(address) ? IPV4_OFFSET * 8 : 0); bit < 128; bit++)
        subnet.s6_addr[bit / 8] &= ~(0x80 >> bit % 8);
    return subnet;
}
