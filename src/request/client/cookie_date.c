#include "request/client/cookie_date.h"

#include <ctype.h>
#include <time.h>

#include "request/input.h"

enum { UNSET = -1 };

static bool is_delimiter(char byte)
{
    return byte == '\t' || (byte >= ' ' && byte <= '~' && byte != ':' && !isalnum(byte));
}

static Span take_token(Span *rest)
{
    size_t length = 0;
    while (length < rest->length && !is_delimiter(rest->data[length]))
        length++;
    Span token = span_take(rest, length);
    span_take(rest, 1);
    return token;
}

/* Takes a number of `least` to `most` digits, or gives UNSET. */
static int take_number(Span *rest, size_t least, size_t most)
{
    size_t length = 0;
    while (length < rest->length && isdigit((unsigned char)rest->data[length]))
        length++;
    uint64_t number = 0;
    bool fits = length >= least && length <= most && span_to_u64(span_take(rest, length), &number);
    return fits ? (int)number : UNSET;
}

static bool read_number(Span token, size_t least, size_t most, int *number)
{
    *number = take_number(&token, least, most);
    return *number != UNSET;
}

static bool read_time(Span token, struct tm *date)
{
    int parts[3];
    for (size_t i = 0; i < 3; i++) {
        if (i && !span_equal(span_take(&token, 1), SPAN(":")))
            return false;
        if ((parts[i] = take_number(&token, 1, 2)) == UNSET)
            return false;
    }
    date->tm_hour = parts[0];
    date->tm_min = parts[1];
    date->tm_sec = parts[2];
    return true;
}

static bool read_month(Span token, int *month)
{
    static const char NAMES[12][4] = {"jan", "feb", "mar", "apr", "may", "jun",
                                      "jul", "aug", "sep", "oct", "nov", "dec"};
    for (int i = 0; i < 12 && *month == UNSET; i++)
        if (input_starts_with_nocase(token, NAMES[i]))
            *month = i;
    return *month != UNSET;
}

/* A token is the first of these that it can be and that is still missing. */
static bool read_token(Span token, struct tm *date, int *year)
{
    return (date->tm_hour == UNSET && read_time(token, date)) ||
           (date->tm_mday == UNSET && read_number(token, 1, 2, &date->tm_mday)) ||
           (date->tm_mon == UNSET && read_month(token, &date->tm_mon)) ||
           (*year == UNSET && read_number(token, 2, 4, year));
}

static int days_in_month(int month, int year)
{
    static const int DAYS[12] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return DAYS[month] + (month == 1 && is_leap);
}

bool cookie_date_parse(Span text, int64_t *unix_s)
{
    struct tm date = {.tm_hour = UNSET, .tm_mday = UNSET, .tm_mon = UNSET};
    int year = UNSET;
    while (text.length)
        read_token(take_token(&text), &date, &year);
    if (date.tm_hour == UNSET || date.tm_mon == UNSET || year == UNSET)
        return false;
    year += year < 70 ? 2000 : year < 100 ? 1900 : 0;
    if (year < 1601 || date.tm_mday < 1 || date.tm_mday > days_in_month(date.tm_mon, year) ||
        date.tm_hour > 23 || date.tm_min > 59 || date.tm_sec > 59)
        return false;
    date.tm_year = year - 1900;
    *unix_s = timegm(&date);
    return true;
}
