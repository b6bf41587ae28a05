#include "tablet/view.h"

ny_view *ny_view_create(const ny_schema *schema, ny_manifest *manifest) {
    ny_view *view = NY_NEW(ny_view);
    view->refs = 1;
    view->schema = ny_schema_retain(schema);
    view->manifest = ny_manifest_retain(manifest);
    return view;
}

void ny_view_add(ny_view *view, ny_part part) {
    ny_memtable_retain(part.memtable);
    ny_deltas_retain(part.active);
    ny_deltas_retain(part.frozen);
    NY_PUSH(view->parts, part);
}

void ny_view_add_new_memtable(ny_view *view, ny_budget *budget) {
    NY_PUSH(view->parts,
            (ny_part){.memtable = ny_memtable_create(view->schema, budget), .active = ny_deltas_create(budget)});
}

static int newest_first(const void *a, const void *b) {
    const ny_rowset_facts *left = &((const ny_part *)a)->rowset->facts, *right = &((const ny_part *)b)->rowset->facts;
    if (left->is_history != right->is_history) return left->is_history ? 1 : -1;
    if (left->last_born != right->last_born) return left->last_born > right->last_born ? -1 : 1;
    return (left->id < right->id) - (left->id > right->id);
}

void ny_view_add_rowsets(ny_view *view, const ny_view *earlier, ny_budget *budget) {
    size_t first = view->parts.count;
    for (size_t i = 0; i < view->manifest->rowsets.count; i++) {
        ny_part part = {.rowset = view->manifest->rowsets.items[i]};
        if (!part.rowset->facts.is_history) {
            const ny_part *kept = earlier ? ny_view_find_rowset(earlier, part.rowset->facts.id) : NULL;
            part.active = kept ? ny_deltas_retain(kept->active) : ny_deltas_create(budget);
        }
        NY_PUSH(view->parts, part);
    }
    qsort(view->parts.items + first, view->parts.count - first, sizeof(ny_part), newest_first);
}

ny_view *ny_view_retain(ny_view *view) {
    ny_refs_take(&view->refs);
    return view;
}

void ny_view_release(ny_view *view) {
    if (!view || !ny_refs_drop(&view->refs)) return;
    for (size_t i = 0; i < view->parts.count; i++) {
        ny_memtable_release(view->parts.items[i].memtable);
        ny_deltas_release(view->parts.items[i].active);
        ny_deltas_release(view->parts.items[i].frozen);
    }
    free(view->parts.items);
    ny_manifest_release(view->manifest);
    ny_schema_release(view->schema);
    free(view);
}

const ny_part *ny_view_find_rowset(const ny_view *view, uint32_t rowset_id) {
    const ny_part wanted = {.rowset = ny_manifest_find(view->manifest, rowset_id)};
    if (!wanted.rowset) return NULL;
    size_t first = 0;
    while (view->parts.items[first].memtable) first++;
    return bsearch(&wanted, view->parts.items + first, view->parts.count - first, sizeof(ny_part), newest_first);
}
