/* The functions of librdkafka that we call. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "util/late.h"

/* clang-format off */
#define VV_RDKAFKA_CALLS(X) \
    X(rd_kafka_, CreateTopics) X(rd_kafka_, CreateTopics_result_topics) \
    X(rd_kafka_, NewTopic_destroy) X(rd_kafka_, NewTopic_new) X(rd_kafka_, NewTopic_set_config) \
    X(rd_kafka_, abort_transaction) X(rd_kafka_, assign) X(rd_kafka_, begin_transaction) \
    X(rd_kafka_, commit_queue) X(rd_kafka_, commit_transaction) X(rd_kafka_, conf_destroy) \
    X(rd_kafka_, conf_new) X(rd_kafka_, conf_set) X(rd_kafka_, conf_set_dr_msg_cb) \
    X(rd_kafka_, conf_set_error_cb) X(rd_kafka_, conf_set_log_cb) X(rd_kafka_, conf_set_opaque) \
    X(rd_kafka_, consume) X(rd_kafka_, consume_start) X(rd_kafka_, consume_stop) \
    X(rd_kafka_, consumer_poll) X(rd_kafka_, destroy_flags) X(rd_kafka_, err2str) \
    X(rd_kafka_, error_code) X(rd_kafka_, error_destroy) X(rd_kafka_, error_is_retriable) \
    X(rd_kafka_, error_string) X(rd_kafka_, error_txn_requires_abort) \
    X(rd_kafka_, event_CreateTopics_result) X(rd_kafka_, event_destroy) X(rd_kafka_, event_error) \
    X(rd_kafka_, fatal_error) X(rd_kafka_, get_watermark_offsets) X(rd_kafka_, init_transactions) \
    X(rd_kafka_, last_error) X(rd_kafka_, message_destroy) X(rd_kafka_, message_timestamp) \
    X(rd_kafka_, metadata) X(rd_kafka_, metadata_destroy) X(rd_kafka_, new) \
    X(rd_kafka_, offsets_for_times) X(rd_kafka_, poll) X(rd_kafka_, poll_set_consumer) \
    X(rd_kafka_, producev) X(rd_kafka_, queue_destroy) X(rd_kafka_, queue_new) \
    X(rd_kafka_, queue_poll) X(rd_kafka_, queue_poll_callback) X(rd_kafka_, topic_destroy) \
    X(rd_kafka_, topic_new) X(rd_kafka_, topic_partition_list_add) \
    X(rd_kafka_, topic_partition_list_destroy) X(rd_kafka_, topic_partition_list_new) \
    X(rd_kafka_, topic_result_error) X(rd_kafka_, version) X(rd_kafka_, header_get_last) \
    X(rd_kafka_, message_headers) X(rd_kafka_, pause_partitions) X(rd_kafka_, resume_partitions) \
    X(rd_kafka_, queue_get_consumer) X(rd_kafka_, queue_yield)
/* clang-format on */

VV_LATE_DECLARE(vv_rdkafka, VV_RDKAFKA_CALLS)
