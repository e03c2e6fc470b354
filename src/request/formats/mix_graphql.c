/* A GraphQL request of a .http file, which is sent as JSON with the query in a string. */
#include "base/json/value.h"
#include "request/fields.h"
#include "request/formats/mix_reader.h"

static void skip_string(Span *rest)
{
    do
        input_take_until(rest, "\"\\");
    while (span_starts_with(*rest, SPAN("\\")) && span_take(rest, 2).length);
    span_take(rest, 1);
}

/*
 * Takes the query and leaves the variables. They begin at a brace that directly follows a whole
 * definition: a second definition begins with a word, such as "fragment".
 */
static Span take_query(Span *body)
{
    size_t depth = 0;
    bool follows_definition = false;
    Span rest = *body;
    while (rest.length && !(follows_definition && *rest.data == '{')) {
        char byte = *span_take(&rest, 1).data;
        if (byte == '#')
            input_take_until(&rest, "\n");
        if (byte == '#' || input_is_one_of(byte, " \t\r\n"))
            continue;
        if (byte == '"')
            skip_string(&rest);
        depth += input_is_one_of(byte, "{(");
        depth -= depth && input_is_one_of(byte, "})");
        follows_definition = byte == '}' && !depth;
    }
    return span_trim(span_take(body, body->length - rest.length));
}

static Span operation_name(Span query)
{
    Span kind = input_take_until(&query, " \t\r\n({@");
    query = span_trim(query);
    Span name = input_take_until(&query, " \t\r\n({@\"\\#");
    return span_equal(kind, SPAN("query")) || span_equal(kind, SPAN("mutation")) ? name : (Span){0};
}

/* JetBrains' files may say application/graphql, although JSON is what is sent. */
static void say_json(Buffer *fields)
{
    Buffer kept = {0};
    Span rest = buffer_span(fields);
    for (Field field; fields_next(&rest, &field);)
        if (!field_is(field, "Content-Type") || span_contains(field.value, SPAN("json")))
            fields_add(&kept, field.name, field.value);
    if (!fields_find(buffer_span(&kept), "Content-Type").data)
        fields_add(&kept, SPAN("Content-Type"), SPAN("application/json"));
    buffer_free(fields);
    *fields = kept;
}

bool mix_wrap_graphql(MixBlock *block, Error *error)
{
    Draft *draft = &block->draft;
    Span rest = buffer_span(&draft->body), query = take_query(&rest), name = operation_name(query);
    Span variables = rest.length ? span_trim(rest) : SPAN("{}");
    if (!query.length)
        return error_set(error, "a GraphQL request needs a query as its body");
    if (!template_has_placeholder(variables) && !json_text_is_valid(variables))
        return error_set(error, "the variables after the GraphQL query are not JSON");
    Buffer json = {0};
    buffer_append(&json, SPAN("{\"query\":\""));
    escape_append(&json, query, ESCAPE_JSON);
    draft->query_bytes = json.length;
    if (name.length)
        buffer_printf(&json, "\",\"operationName\":\"%.*s", SPAN_ARGS(name));
    buffer_printf(&json, "\",\"variables\":%.*s}", SPAN_ARGS(variables));
    buffer_free(&draft->body);
    draft->body = json;
    say_json(&draft->fields);
    return true;
}
