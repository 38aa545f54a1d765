// Stands in for Nsight: an NVTX v3 injection library that writes down the ranges that it is told of.

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef void (*Function)(void);

struct Callbacks {
    size_t size;
    int (*module_table)(int module, Function ***table, unsigned *size);
};

struct VersionInfo {
    size_t size;
    uint32_t version, reserved;
    void (*set_tool_version)(uint32_t);
};

char ranges[1024];

static int push(const char *name) {
    size_t used = strlen(ranges);
    snprintf(ranges + used, sizeof ranges - used, "(%s", name);
    return 0;
}

static int pop(void) {
    size_t used = strlen(ranges);
    snprintf(ranges + used, sizeof ranges - used, ")");
    return 0;
}

static void unexpected(void) { push("unexpected"); }

int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t)) {
    const struct Callbacks *callbacks = export_table(1);
    const struct VersionInfo *info = export_table(3);
    if (callbacks->size != sizeof *callbacks || info->size != sizeof *info) return 0;
    if (info->version != 3 || export_table(2)) return 0;
    info->set_tool_version(3);

    // A real tool fills the slots of every module.
    static const unsigned sizes[] = {0, 16, 9, 15, 7, 16, 7, 0};
    Function **table;
    for (int module = 0; module < 8; ++module) {
        unsigned size = 0;
        int is_known = callbacks->module_table(module, &table, &size);
        if (size != sizes[module] || is_known != (size > 0)) return 0;
        if (is_known && (table[0] || table[size])) return 0;
        for (unsigned slot = 1; slot < size; ++slot) *table[slot] = unexpected;
    }
    callbacks->module_table(1, &table, NULL);
    *table[9] = (Function)push;
    *table[11] = (Function)pop;
    return 1;
}
