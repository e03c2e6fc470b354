/* The order of requests, their numbers and rows, and how a source describes itself. */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "request/feed.h"

typedef struct {
    Url url;
    SourceSpec spec;
    char paths[3][32];
    Source *source;
    Feed *feed;
    Buffer storage;
} Rig;

static const char *file_of(char *path, const char *text)
{
    if (!text)
        return NULL;
    int fd = memfd_create("input", 0);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    sprintf(path, "/proc/self/fd/%d", fd);
    return path;
}

/* The spec's `mix_file`, `data_file` and `script_file` are the files' text. */
static Rig *rig_open(const char *url, SourceSpec spec)
{
    Rig *rig = memory_new(1, sizeof *rig);
    Error error = {0};
    assert_true(url_parse(url, &rig->url, &error));
    rig->spec = spec;
    rig->spec.url = &rig->url;
    rig->spec.mix_file = file_of(rig->paths[0], spec.mix_file);
    rig->spec.data_file = file_of(rig->paths[1], spec.data_file);
    rig->spec.script_file = file_of(rig->paths[2], spec.script_file);
    rig->source = source_open(&rig->spec, &error);
    if (!rig->source)
        fail_msg("%s", error.text);
    rig->feed = feed_new(rig->source, &(AddressList){.count = 1}, &error);
    return rig;
}

static void rig_close(Rig *rig)
{
    source_close(rig->source);
    url_free(&rig->url);
    buffer_free(&rig->storage);
    free(rig);
}

static Request next(Rig *rig)
{
    Request request;
    assert_true(feed_next(rig->feed, &request, &rig->storage));
    return request;
}

/* The number in "GET /123 HTTP/1.1". */
static uint64_t number_in(Request request)
{
    uint64_t number = 0;
    span_cut(&request.head, '/');
    assert_true(span_to_u64(span_cut(&request.head, ' '), &number));
    return number;
}

static const char MIX[] =
    "# @weight 70\nGET /a\n###\n# @weight 20\nGET /{SEQ:5}\n###\n# @weight 10\nPUT /{SEQ:5}\n";

TEST(every_shard_sees_the_exact_mix_and_together_they_leave_no_gap)
{
    for (uint32_t shards = 1; shards <= 10; shards++) {
        unsigned seen[300] = {0};
        for (uint32_t shard = 0; shard < shards; shard++) {
            Rig *rig = rig_open(
                "http://h/",
                (SourceSpec){.mix_file = MIX, .shard_index = shard, .shard_count = shards});
            int counts[3] = {0};
            for (int sent = 1; sent <= 100; sent++) {
                Request request = next(rig);
                counts[request.entry]++;
                if (request.entry)
                    seen[number_in(request) - 5]++;
                assert_true(abs(10 * counts[0] - 7 * sent) <= 20);
                assert_true(sent % 10 || (counts[1] == sent / 5 && counts[2] == sent / 10));
            }
            rig_close(rig);
        }
        for (uint32_t i = 0; i < 30 * shards; i++)
            assert_int_equal(seen[i], 1);
    }
}

TEST(unsent_requests_are_shared_by_weight_and_use_no_number)
{
    Rig *rig = rig_open("http://h/", (SourceSpec){.mix_file = MIX});
    uint64_t by_entry[3] = {0};
    feed_share_unsent(rig->feed, 3, by_entry);
    feed_share_unsent(rig->feed, 9999999997, by_entry);
    assert_int_equal(by_entry[1], 2000000000);
    assert_int_equal(by_entry[2], 1000000000);
    Request request;
    while (!(request = next(rig)).entry)
        continue;
    assert_int_equal(number_in(request), 5);
    rig_close(rig);
}

TEST(every_row_meets_every_entry_equally_often)
{
    Rig *rig = rig_open("http://h/",
                        (SourceSpec){.mix_file = "# @weight 4\nGET /{CSV:n}\n###\nPUT /{CSV:n}",
                                     .data_file = "n\n0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n"});
    unsigned counts[10][2] = {0};
    for (uint64_t i = 0; i < 100; i++) {
        Request request = next(rig);
        assert_true(i >= 10 || number_in(request) == i);
        counts[number_in(request)][request.entry]++;
    }
    for (int row = 0; row < 10; row++)
        assert_true(counts[row][0] == 8 && counts[row][1] == 2);
    rig_close(rig);
}

TEST(random_numbers_cover_their_range_and_follow_the_seed)
{
    Rig *rigs[3];
    for (uint64_t i = 0; i < 3; i++)
        rigs[i] = rig_open("http://h/{RAND:8:11}", (SourceSpec){.seed = i / 2});
    unsigned counts[4] = {0}, agreements = 0;
    for (int i = 0; i < 4000; i++) {
        Request request = next(rigs[0]);
        assert_int_equal(request.head.length, strlen("GET /08 HTTP/1.1\r\nHost: h\r\n\r\n"));
        counts[number_in(request) - 8]++;
        assert_int_equal(number_in(request), number_in(next(rigs[1])));
        agreements += number_in(request) == number_in(next(rigs[2]));
    }
    for (int i = 0; i < 4; i++)
        assert_in_range(counts[i], 850, 1150);
    assert_in_range(agreements, 850, 1150);
    for (int i = 0; i < 3; i++)
        rig_close(rigs[i]);
}

TEST(a_sequence_goes_on_from_one_run_to_the_next)
{
    Rig *rig = rig_open("http://h/{SEQ:9223372036854775807}", (SourceSpec){0});
    Error error;
    assert_int_equal(number_in(next(rig)), INT64_MAX);
    assert_true(source_finish(rig->source, NULL, &error));
    rig->feed = feed_new(rig->source, &(AddressList){.count = 1}, &error);
    assert_int_equal(number_in(next(rig)), (uint64_t)INT64_MAX + 1);
    rig_close(rig);
}

TEST(the_end_of_a_run_gives_the_error_of_a_feed_that_failed)
{
    Rig *rig = rig_open(
        "http://h/", (SourceSpec){.script_file = "function response()\n"
                                                 "  error('too late: x7Kq2vZp9QmW3rT8bNc5') end"});
    Request request = next(rig);
    Reply reply = {0};
    reply_end(rig->feed, &reply, &request, 200, false);
    reply_free(&reply);
    Result *result = result_new();
    Error error;
    assert_false(source_finish(rig->source, result, &error));
    assert_non_null(strstr(error.text, ":2: too late: ***"));
    result_free(result);
    rig_close(rig);
}

static json_t *describe(const char *url, SourceSpec spec)
{
    Rig *rig = rig_open(url, spec);
    json_t *config = json_object();
    source_describe(rig->source, config);
    rig_close(rig);
    return config;
}

TEST(only_what_shapes_the_load_changes_its_description)
{
    const char *const old[] = {"Cookie: a"}, *const new[] = {"Cookie: bb"};
    const char *by_token = "GET /{CSV:id}\nAuthorization: Bearer {CSV:t}";
    json_t *same[][2] = {
        {describe("http://u:p@a:1/x?token=1", (SourceSpec){.headers = {old, 1}, .seed = 1}),
         describe("http://v:q@b:2/x?token=22", (SourceSpec){.headers = {new, 1}, .seed = 2})},
        {describe("http://a/",
                  (SourceSpec){.mix_file = "GET http://a/x\n", .expect_status = "2xx"}),
         describe("http://b/",
                  (SourceSpec){.mix_file = "# hi\r\nGET /x\r\n", .expect_status = "200-299"})},
        {describe("http://a/", (SourceSpec){.mix_file = by_token, .data_file = "id,t\n1,a"}),
         describe("http://a/", (SourceSpec){.mix_file = by_token, .data_file = "id,t\n1,b"})},
    };
    json_t *different[] = {
        describe("http://a/x", (SourceSpec){0}),
        describe("http://a/y", (SourceSpec){0}),
        describe("http://a/x", (SourceSpec){.body = "1"}),
        describe("http://a/x", (SourceSpec){.body = "2"}),
        describe("http://a/x", (SourceSpec){.body = "2", .expect_echo = true}),
        describe("http://a/x", (SourceSpec){.body_random_bytes = 1}),
        describe("http://a/x", (SourceSpec){.body_random_bytes = 2}),
        describe("http://a/", (SourceSpec){.mix_file = "GET /a\n###\nGET /b"}),
        describe("http://a/", (SourceSpec){.mix_file = "GET /a\n###\n# @weight 2\nGET /b"}),
        describe("http://a/", (SourceSpec){.mix_file = by_token, .data_file = "id,t\n1,a"}),
        describe("http://a/", (SourceSpec){.mix_file = by_token, .data_file = "id,t\n2,a"}),
    };
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        assert_true(json_equal(same[i][0], same[i][1]));
        json_decref(same[i][0]);
        json_decref(same[i][1]);
    }
    const size_t count = sizeof different / sizeof(json_t *);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = i + 1; j < count; j++)
            assert_false(json_equal(different[i], different[j]));
        json_decref(different[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shard_sees_the_exact_mix_and_together_they_leave_no_gap),
        cmocka_unit_test(unsent_requests_are_shared_by_weight_and_use_no_number),
        cmocka_unit_test(every_row_meets_every_entry_equally_often),
        cmocka_unit_test(random_numbers_cover_their_range_and_follow_the_seed),
        cmocka_unit_test(a_sequence_goes_on_from_one_run_to_the_next),
        cmocka_unit_test(the_end_of_a_run_gives_the_error_of_a_feed_that_failed),
        cmocka_unit_test(only_what_shapes_the_load_changes_its_description),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
