/* The persistent vector that holds the items of a list and the values of a map. The other files of
 * this folder call it, and have checked kinds and indexes by then. layout.h describes the tree. */
#include "base/value/items.h"
#include "base/value/layout.h"

#include <assert.h>
#include <string.h>

#define BITS 5
#define WIDTH ((size_t)1 << BITS)
#define FIRST_CAPACITY 4

static size_t bytes_for(size_t capacity) {
    return sizeof(oa__vector) + capacity * sizeof(oa_value *);
}

/* How many of the items are in the tree. A multiple of WIDTH. */
static size_t tree_count(const oa_value *vector) {
    return vector->count - vector->used;
}

static oa_value **slot_for(const oa_value *node, size_t index) {
    return &oa__as_vector(node)->slots[(index >> node->shift) % WIDTH];
}

/* The node whose slots hold the item. */
static const oa_value *leaf_for(const oa_value *vector, size_t index) {
    if (index >= tree_count(vector))
        return vector;
    const oa_value *node = oa__as_vector(vector)->tree;
    while (node->shift)
        node = *slot_for(node, index);
    return node;
}

const oa_value *oa__vector_at(const oa_value *vector, size_t index) {
    return *slot_for(leaf_for(vector, index), index);
}

oa_value *oa__vector_copy(const oa_value *vector, size_t room) {
    size_t capacity = vector->shift || vector->used + room > WIDTH ? WIDTH : vector->used + room;
    if (room && capacity < FIRST_CAPACITY)
        capacity = FIRST_CAPACITY;
    oa__vector *copy = oa__alloc(bytes_for(capacity));
    if (!copy)
        return NULL;
    const oa__vector *source = oa__as_vector(vector);
    copy->head = (oa_value){.refs = 1,
                            .kind = vector->kind,
                            .shift = vector->shift,
                            .used = vector->used,
                            .capacity = (uint8_t)capacity,
                            .depth = vector->depth,
                            .count = vector->count};
    copy->tree = oa__value_retain(source->tree);
    if (vector->kind == OA_KIND_MAP)
        copy->keys = oa__value_retain(source->keys);
    else if (vector->kind == OA__KIND_KEYS)
        copy->index = oa__key_index_ref(source->index);
    else
        copy->item_index = NULL;
    for (size_t i = 0, used = vector->used; i < used; i++)
        copy->slots[i] = oa__value_retain(source->slots[i]);
    return &copy->head;
}

void oa__vector_release_parts(oa_value *vector) {
    oa__vector *parts = oa__as_vector(vector);
    for (size_t i = 0, used = vector->used; i < used; i++)
        oa__value_release(parts->slots[i]);
    oa__value_release(parts->tree);
    if (vector->kind == OA_KIND_MAP)
        oa__value_release(parts->keys);
    else if (vector->kind == OA__KIND_KEYS)
        oa__key_index_free(parts->index);
    else if (parts->item_index)
        oa__item_index_free(parts->item_index);
}

bool oa__vector_unshare(oa_value **vector) {
    assert(*vector);
    if (oa__value_is_unshared(*vector))
        return true;
    oa_value *copy = oa__vector_copy(*vector, 0);
    if (!copy)
        return false;
    oa__value_release(*vector);
    *vector = copy;
    return true;
}

static void raise_depth(oa_value *node, unsigned depth) {
    if (depth > node->depth)
        node->depth = (uint16_t)depth;
}

/* A branch adds no level of nesting: its children are parts of the same list. */
static void measure_depth(oa_value *node) {
    const oa__vector *parts = oa__as_vector(node);
    node->depth = parts->tree ? parts->tree->depth : 1;
    for (size_t i = 0; i < node->used; i++)
        raise_depth(node, parts->slots[i]->depth + (node->shift ? 0U : 1U));
}

static oa_value *new_node(size_t shift) {
    oa__vector *node = oa__alloc(bytes_for(WIDTH));
    if (!node)
        return NULL;
    *node = (oa__vector){
        .head = {.refs = 1, .kind = OA_KIND_LIST, .shift = (uint8_t)shift, .capacity = WIDTH}};
    return &node->head;
}

static void adopt(oa_value *branch, oa_value *child) {
    oa__as_vector(branch)->slots[branch->used++] = child;
    raise_depth(branch, child->depth);
}

/* Hangs the leaf that starts at `index` under a branch. A failure may leave empty branches behind,
 * which the next attempt uses. */
static bool hang_leaf(oa_value **branch, size_t index, oa_value *leaf) {
    if (!oa__vector_unshare(branch))
        return false;
    oa_value *node = *branch;
    if (node->shift == BITS) {
        adopt(node, leaf);
        return true;
    }
    if ((index >> node->shift) % WIDTH == node->used) {
        oa_value *child = new_node(node->shift - BITS);
        if (!child)
            return false;
        adopt(node, child);
    }
    if (!hang_leaf(slot_for(node, index), index, leaf))
        return false;
    raise_depth(node, leaf->depth);
    return true;
}

static bool add_leaf(oa_value **tree, size_t index, oa_value *leaf) {
    if (!*tree) {
        *tree = leaf;
        return true;
    }
    if (index == WIDTH << (*tree)->shift) {
        oa_value *root = new_node((*tree)->shift + BITS);
        if (!root)
            return false;
        adopt(root, *tree);
        *tree = root;
    }
    return hang_leaf(tree, index, leaf);
}

/* Moves the full slots of an unshared vector into its tree. */
static bool spill(oa_value *vector) {
    oa_value *leaf = new_node(0);
    if (!leaf)
        return false;
    for (size_t i = 0; i < WIDTH; i++)
        oa__as_vector(leaf)->slots[i] = oa__as_vector(vector)->slots[i];
    leaf->used = WIDTH;
    measure_depth(leaf);
    if (!add_leaf(&oa__as_vector(vector)->tree, tree_count(vector), leaf)) {
        oa__free(leaf);
        return false;
    }
    vector->used = 0;
    return true;
}

static bool make_room(oa_value **vector) {
    size_t used = (*vector)->used;
    if (used < (*vector)->capacity)
        return true;
    if (used == WIDTH)
        return spill(*vector);
    size_t capacity = used * 2 < WIDTH ? used * 2 + 1 : WIDTH;
    /* realloc() would take a lock, and pass over the blocks that malloc() keeps at hand. */
    oa_value *grown = oa__alloc(bytes_for(capacity));
    if (!grown)
        return false;
    memcpy((void *)grown, *vector, bytes_for(used));
    oa__free(*vector);
    grown->capacity = (uint8_t)capacity;
    *vector = grown;
    return true;
}

/* Ends a change that was made to a copy: keeps the copy if `succeeded`, and else the original. */
static bool settle(oa_value **vector, oa_value *copy, bool succeeded) {
    oa__value_release(succeeded ? *vector : copy);
    if (succeeded)
        *vector = copy;
    return succeeded;
}

bool oa__vector_reserve(oa_value **vector) {
    if (oa__value_is_unshared(*vector))
        return make_room(vector);
    oa_value *copy = oa__vector_copy(*vector, 1);
    bool succeeded = copy && make_room(&copy);
    return settle(vector, copy, succeeded);
}

/* Drops what was worked out from the items, since they change. */
static void forget(oa_value *vector) {
    atomic_store_explicit(&vector->memo, 0, memory_order_relaxed);
    if (vector->kind == OA_KIND_LIST && oa__as_vector(vector)->item_index)
        oa__item_index_free(OA_MOVE(oa__as_vector(vector)->item_index));
}

void oa__vector_push(oa_value *vector, oa_value *item) {
    oa__as_vector(vector)->slots[vector->used++] = item;
    vector->count++;
    forget(vector);
    raise_depth(vector, item->depth + 1U);
}

size_t oa__list_items(const oa_value *list, size_t index, const oa_value *const **items) {
    if (oa_value_kind(list) != OA_KIND_LIST || index >= list->count)
        return 0;
    const oa_value *leaf = leaf_for(list, index);
    *items = (const oa_value *const *)oa__as_vector(leaf)->slots + index % WIDTH;
    return leaf->used - index % WIDTH;
}

size_t oa__list_skip_plain(const oa_value *list, size_t start) {
    const oa_value *const *items = NULL;
    for (size_t count; (count = oa__list_items(list, start, &items)); start += count)
        for (size_t i = 0; i < count; i++)
            if (!(oa__value_memo(items[i]) & OA__MEMO_PLAIN))
                return start + i;
    return start;
}

size_t oa__vector_fill(oa_value *vector, const oa_value *const *items, size_t count) {
    size_t room = (size_t)(vector->capacity - vector->used);
    count = count < room ? count : room;
    oa_value **slots = oa__as_vector(vector)->slots + vector->used;
    unsigned depth = 0;
    for (size_t i = 0; i < count; i++) {
        slots[i] = oa__value_retain(items[i]);
        depth = items[i]->depth > depth ? items[i]->depth : depth;
    }
    vector->used += (uint8_t)count;
    vector->count += count;
    forget(vector);
    raise_depth(vector, depth + 1U);
    return count;
}

static void replace_slot(oa_value *leaf, size_t index, oa_value *item) {
    oa_value *old = *slot_for(leaf, index);
    *slot_for(leaf, index) = item;
    if (old->depth != item->depth)
        measure_depth(leaf);
    oa__value_release(old);
}

/* `child` is the tree or a slot of `parent`, which is unshared. */
static bool replace_below(oa_value *parent, oa_value **child, size_t index, oa_value *item) {
    if (!oa__vector_unshare(child))
        return false;
    oa_value *node = *child;
    unsigned old_depth = node->depth;
    if (!node->shift)
        replace_slot(node, index, item);
    else if (!replace_below(node, slot_for(node, index), index, item))
        return false;
    if (node->depth != old_depth)
        measure_depth(parent);
    return true;
}

static bool replace_in_place(oa_value *vector, size_t index, oa_value *item) {
    forget(vector);
    if (index < tree_count(vector))
        return replace_below(vector, &oa__as_vector(vector)->tree, index, item);
    replace_slot(vector, index, item);
    return true;
}

bool oa__vector_replace(oa_value **vector, size_t index, oa_value *item) {
    if (oa__value_is_unshared(*vector))
        return replace_in_place(*vector, index, item);
    oa_value *copy = oa__vector_copy(*vector, 0);
    return settle(vector, copy, copy && replace_in_place(copy, index, item));
}

/* Like oa__vector_next_difference(), in two nodes of one height that both hold all those items. */
static size_t next_difference_in(const oa_value *one, const oa_value *other, size_t start,
                                 size_t end) {
    oa_value *const *ones = oa__as_vector(one)->slots;
    oa_value *const *others = oa__as_vector(other)->slots;
    unsigned shift = one->shift;
    for (size_t child = start >> shift, last = (end - 1) >> shift; child <= last; child++) {
        if (ones[child % WIDTH] == others[child % WIDTH])
            continue;
        if (!shift)
            return child;
        size_t from = child << shift > start ? child << shift : start;
        size_t to = child < last ? (child + 1) << shift : end;
        size_t found = next_difference_in(ones[child % WIDTH], others[child % WIDTH], from, to);
        if (found < to)
            return found;
    }
    return end;
}

/* The part of a tree that starts where it does, and is no higher than `other`. */
static const oa_value *lowered_to(const oa_value *tree, const oa_value *other) {
    while (tree->shift > other->shift)
        tree = oa__as_vector(tree)->slots[0];
    return tree;
}

size_t oa__vector_next_difference(const oa_value *left, const oa_value *right, size_t start,
                                  size_t end) {
    if (start >= end || left == right)
        return end;
    size_t in_trees = tree_count(left) < tree_count(right) ? tree_count(left) : tree_count(right);
    in_trees = in_trees < end ? in_trees : end;
    if (start < in_trees) {
        const oa_value *one = lowered_to(oa__as_vector(left)->tree, oa__as_vector(right)->tree);
        const oa_value *other = lowered_to(oa__as_vector(right)->tree, one);
        start = one == other ? in_trees : next_difference_in(one, other, start, in_trees);
        if (start < in_trees || start == end)
            return start;
    }
    return next_difference_in(leaf_for(left, start), leaf_for(right, start), start, end);
}
