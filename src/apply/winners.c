#include "apply/winners.h"

#include "util/bits.h"

varve_status vv_winners_list(const vv_changes *changes, vv_decision *decision, vv_winners *out,
                             varve_error *err) {
    for (size_t i = 0; i < changes->segments.count; i++)
        VV_PUSH(out->segments, &changes->segments.items[i]->segment);
    uint64_t next = changes->records;
    for (vv_part *part = decision->parts; part < decision->parts + decision->part_count; part++) {
        part->made_first = next;
        for (size_t i = 0; i < part->made.count; i++) {
            vv_segment *segment = &part->made.items[i];
            segment->first = next;
            next += segment->count;
            VV_PUSH(out->segments, segment);
        }
    }
    for (uint64_t number = changes->records; number < next; number++)
        vv_bits_set(decision->won.data, number);

    out->won = decision->won.data;
    out->words = vv_bits_words(next);
    VV_CHECK(vv_pages_alloc(&out->ranks, (out->words + 1) * sizeof(uint64_t), err));
    uint64_t *ranks = out->ranks.data;
    for (size_t word = 0; word < out->words; word++) {
        ranks[word] = out->count;
        out->count += (uint64_t)__builtin_popcountll(out->won[word]);
        out->unbroken += out->count == 64 * (word + 1) ? 64 : 0;
    }
    return VARVE_OK;
}

void vv_winners_clear(vv_winners *winners) {
    vv_pages_clear(&winners->ranks);
    free(winners->segments.items);
}

void vv_winners_append(vv_winners *winners, const vv_segments *segments, vv_arena *arena) {
    for (size_t i = 0; i < segments->count; i++) {
        vv_segment *copy = vv_arena_copy(arena, &segments->items[i], sizeof *copy);
        copy->first = winners->count;
        winners->count += copy->count;
        VV_PUSH(winners->segments, copy);
    }
}

size_t vv_winners_segment(const vv_winners *winners, uint64_t number) {
    size_t low = 0;
    size_t high = winners->segments.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (winners->segments.items[middle]->first <= number)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static uint64_t number_of(const vv_winners *winners, uint64_t rank) {
    const uint64_t *ranks = winners->ranks.data;
    size_t low = 0;
    size_t high = winners->words;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (ranks[middle] <= rank)
            low = middle;
        else
            high = middle;
    }
    uint64_t number = (uint64_t)low * 64;
    for (uint64_t passed = ranks[low]; passed < rank; number++)
        passed += vv_bits_get(winners->won, number);
    return number;
}

vv_winner_reader vv_winners_from(const vv_winners *winners, uint64_t rank, uint64_t count) {
    uint64_t number = winners->won ? number_of(winners, rank) : rank;
    return (vv_winner_reader){winners, number, count, vv_winners_segment(winners, number)};
}

varve_status vv_winners_next(vv_winner_reader *reader, vv_str *rows, vv_print *prints,
                             size_t capacity, size_t *count, varve_error *err) {
    const vv_winners *winners = reader->winners;
    bool scratch_lent = false;
    for (*count = 0; *count < capacity && reader->left; reader->left--, reader->number++) {
        while (winners->won && !vv_bits_get(winners->won, reader->number))
            reader->number++;
        const vv_segment *segment = winners->segments.items[reader->segment];
        while (reader->number >= segment->first + segment->count) {
            segment = winners->segments.items[++reader->segment];
            reader->bytes = NULL;
        }
        if (!reader->bytes && scratch_lent)
            break;
        if (!reader->bytes)
            VV_CHECK(vv_blob_view(&segment->blob, &reader->scratch, &reader->bytes, err));
        scratch_lent |= !segment->blob.data;
        vv_held held =
            vv_segment_at(segment, reader->bytes, (uint32_t)(reader->number - segment->first));
        if (prints)
            prints[*count] = held.print;
        rows[(*count)++] = held.row;
    }
    return VARVE_OK;
}

void vv_winner_reader_clear(vv_winner_reader *reader) {
    vv_buf_clear(&reader->scratch);
}
