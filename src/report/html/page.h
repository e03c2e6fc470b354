/* The frame of a self-contained HTML page. page.css has the classes that its content can use. */
#pragma once

#include "base/buffer.h"

/* Opens the document, up to <main>. The page's policy forbids scripts and any outside request. */
void page_begin(Buffer *out, const char *title);
void page_end(Buffer *out);

/* Appends text, made printable, for an element's content or a quoted attribute. NULL is empty. */
void page_escape(Buffer *out, const char *text);

/*
 * Appends an element whose content is the formatted text, escaped. `opening` is the tag's name with
 * any attributes, such as "p class=\"note\"", and is not escaped.
 */
void page_element(Buffer *out, const char *opening, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
