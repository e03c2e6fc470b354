/* The texts of --ws-init and --ws-match, compiled. */
#pragma once

#include "proto/request.h"
#include "proto/websocket_talk.h"
#include "request/source.h"
#include "request/template/template.h"

typedef struct WebsocketTexts WebsocketTexts;

/* `message` is the compiled one, and must outlive them. NULL with an error. */
WebsocketTexts *websocket_texts_new(const SourceSpec *spec, const Template *message, Scope *scope,
                                    Error *error);
void websocket_texts_free(WebsocketTexts *texts);

WebsocketTalk *websocket_texts_talk(WebsocketTexts *texts);

/* Each as it was typed, or empty. */
Span websocket_texts_init(const WebsocketTexts *texts);
Span websocket_texts_match(const WebsocketTexts *texts);

/*
 * If the text to match varies, appends this request's to `storage`, which holds its message and no
 * more. `filling` is what the message was filled from, as it was before that.
 */
void websocket_texts_add_match(const WebsocketTexts *texts, Filling *filling, Request *request,
                               Buffer *storage);
