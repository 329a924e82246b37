"""Writes the rows of layouts.inc, by compiling a probe against each CPython's own headers.

One row serves every patch release of a version, except for EARLY_RELEASES. So where others are
installed, such as 3.12.0 beside 3.12, it is an error if they differ in an offset that the process
does not publish.
"""

import argparse
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

Version = tuple[int, int]
Values = dict[str, int]

VERSIONS: list[Version] = [(2, 7)] + [(3, minor) for minor in range(6, 16)]
# The last patch release that needs rows of its own. 3.7.4 aligned the collector's list heads to 16
# bytes, which moved the collector's flag and the GIL.
EARLY_RELEASES = {(3, 7): 3}
# Debian has both under these names on either architecture. musl lays out as the first does.
X86_64_COMPILER, ARM64_COMPILER = "x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc"
TRAIT_MACROS = {
    "PYTHON_FREE_THREADED": "Py_GIL_DISABLED",
    "PYTHON_DEBUG": "Py_DEBUG",
    "PYTHON_TRACE_REFS": "Py_TRACE_REFS",
}


@dataclass(frozen=True)
class Field:
    """A member of struct python_offsets, and the C expression for it in a span of versions."""

    name: str
    expression: str
    since: Version = (2, 7)
    before: Version = (4, 0)
    table: str = ""  # its member of _Py_DebugOffsets, from 3.13
    free_threaded: bool = False  # only such builds have it
    with_gil: bool = False  # only the others do


def at(struct: str, member: str) -> str:
    return f"offsetof({struct}, {member})"


INTERPRETER, THREAD, CODE = "PyInterpreterState", "PyThreadState", "PyCodeObject"
OLD_FRAME, FRAME, KEYS = "PyFrameObject", "_PyInterpreterFrame", "struct _dictkeysobject"
TYPE, HEAP_TYPE, FUNCTION = "PyTypeObject", "PyHeapTypeObject", "PyFunctionObject"
V36, V37, V38, V39, V310, V311, V312, V313, V314, V315 = VERSIONS[1:11]

WALK = [
    Field("interpreter_next", at(INTERPRETER, "next"), table="interpreter_state.next"),
    Field("interpreter_threads", at(INTERPRETER, "tstate_head"), before=V311),
    Field("interpreter_threads", at(INTERPRETER, "threads.head"), V311,
          table="interpreter_state.threads_head"),
    Field("thread_next", at(THREAD, "next"), table="thread_state.next"),
    Field("thread_interpreter", at(THREAD, "interp"), table="thread_state.interp"),
    Field("thread_id", at(THREAD, "thread_id"), table="thread_state.thread_id"),
    Field("thread_frame", at(THREAD, "frame"), before=V311),
    Field("thread_frame", at(THREAD, "cframe"), V311, V313),
    Field("thread_frame", at(THREAD, "current_frame"), V313, table="thread_state.current_frame"),
    Field("thread_chunk", at(THREAD, "datastack_chunk"), V311,
          table="thread_state.datastack_chunk"),
    Field("cframe_frame", at("_PyCFrame", "current_frame"), V311, V313),
    Field("cframe_previous", at("_PyCFrame", "previous"), V311, V313),
    Field("frame_previous", at(OLD_FRAME, "f_back"), before=V311),
    Field("frame_previous", at(FRAME, "previous"), V311, table="interpreter_frame.previous"),
    Field("frame_code", at(OLD_FRAME, "f_code"), before=V311),
    Field("frame_code", at(FRAME, "f_code"), V311, V313),
    Field("frame_code", at(FRAME, "f_executable"), V313, table="interpreter_frame.executable"),
    Field("frame_code_tag_mask", "Py_TAG_BITS", V314),
    Field("frame_globals", at(OLD_FRAME, "f_globals"), before=V311),
    Field("frame_globals", at(FRAME, "f_globals"), V311),
    Field("frame_function", at(FRAME, "f_func"), V311, V312),
    Field("frame_function", at(FRAME, "f_funcobj"), V312),
    Field("frame_instruction", at(OLD_FRAME, "f_lasti"), before=V311),
    Field("frame_instruction", at(FRAME, "prev_instr"), V311, V313),
    Field("frame_instruction", at(FRAME, "instr_ptr"), V313, table="interpreter_frame.instr_ptr"),
    Field("frame_lasti_shift", "1", V310, V311),
    Field("frame_owner", at(FRAME, "owner"), V311, table="interpreter_frame.owner"),
    Field("frame_is_entry", at(FRAME, "is_entry"), V311, V312),
    Field("frame_tlbc_index", at(FRAME, "tlbc_index"), V314, free_threaded=True,
          table="interpreter_frame.tlbc_index"),
    Field("frame_locals", at(OLD_FRAME, "f_localsplus"), before=V311),
    Field("frame_locals", at(FRAME, "localsplus"), V311, table="interpreter_frame.localsplus"),
    Field("object_type", at("PyObject", "ob_type"), table="pyobject.ob_type"),
    Field("code_name", at(CODE, "co_name"), before=V311),
    Field("code_name", at(CODE, "co_qualname"), V311, table="code_object.qualname"),
    Field("code_filename", at(CODE, "co_filename"), table="code_object.filename"),
    Field("code_line_table", at(CODE, "co_lnotab"), before=V310),
    Field("code_line_table", at(CODE, "co_linetable"), V310, table="code_object.linetable"),
    Field("code_first_line", at(CODE, "co_firstlineno"), table="code_object.firstlineno"),
    Field("code_version", at(CODE, "co_version"), V312),
    Field("code_argument_count", at(CODE, "co_argcount"), table="code_object.argcount"),
    Field("code_local_count", at(CODE, "co_nlocals")),
    Field("code_bytecode", at(CODE, "co_code_adaptive"), V311,
          table="code_object.co_code_adaptive"),
    Field("code_tlbc", at(CODE, "co_tlbc"), V314, free_threaded=True, table="code_object.co_tlbc"),
    Field("tlbc_entries", at("_PyCodeArray", "entries"), V314, free_threaded=True),
    Field("bytes_size", at("PyVarObject", "ob_size"), table="bytes_object.ob_size"),
    Field("bytes_data", at("PyBytesObject", "ob_sval"), table="bytes_object.ob_sval"),
    Field("string_length", at("PyASCIIObject", "length"), V36, table="unicode_object.length"),
    Field("string_state", at("PyASCIIObject", "state"), V36, table="unicode_object.state"),
    Field("string_kind_shift", "kind_shift()", V36),
    Field("string_ascii_data", "sizeof(PyASCIIObject)", V36,
          table="unicode_object.asciiobject_size"),
    Field("string_data", "sizeof(PyCompactUnicodeObject)", V36),
    Field("cell_value", at("PyCellObject", "ob_ref")),
    Field("dict_keys", at("PyDictObject", "ma_keys"), V36, table="dict_object.ma_keys"),
    Field("keys_size", at(KEYS, "dk_size"), V36, V311),
    Field("keys_size", at(KEYS, "dk_log2_index_bytes"), V311),
    Field("keys_kind", at(KEYS, "dk_kind"), V311),
    Field("keys_indices", at(KEYS, "dk_indices"), V36),
]

OBJECTS = [
    Field("runtime_interpreters", at("_PyRuntimeState", "interpreters.head"), V37,
          table="runtime_state.interpreters_head"),
    Field("interpreter_modules", at(INTERPRETER, "modules"), before=V312),
    Field("interpreter_modules", at(INTERPRETER, "imports.modules"), V312,
          table="interpreter_state.imports_modules"),
    Field("object_bytes", "sizeof(PyObject)", table="pyobject.size"),
    Field("object_size", at("PyVarObject", "ob_size")),
    Field("frame_fixed_bytes", f"sizeof({FRAME})", V313, table="interpreter_frame.size"),
    Field("code_fixed_bytes", f"sizeof({CODE})", V313, table="code_object.size"),
    Field("code_flags", at(CODE, "co_flags")),
    Field("code_first_traceable", at(CODE, "_co_firsttraceable"), V311),
    Field("type_name", at(TYPE, "tp_name"), table="type_object.tp_name"),
    Field("type_deallocate", at(TYPE, "tp_dealloc"), V314),
    Field("type_basic_size", at(TYPE, "tp_basicsize")),
    Field("type_flags", at(TYPE, "tp_flags"), table="type_object.tp_flags"),
    Field("type_dict", at(TYPE, "tp_dict")),
    Field("type_dict_offset", at(TYPE, "tp_dictoffset")),
    Field("type_mro", at(TYPE, "tp_mro")),
    Field("type_qualname", at(HEAP_TYPE, "ht_name"), before=V36),
    Field("type_qualname", at(HEAP_TYPE, "ht_qualname"), V36),
    Field("type_cached_keys", at(HEAP_TYPE, "ht_cached_keys"), V311),
    Field("class_bases", at("PyClassObject", "cl_bases"), before=V36),
    Field("class_dict", at("PyClassObject", "cl_dict"), before=V36),
    Field("class_name", at("PyClassObject", "cl_name"), before=V36),
    Field("instance_class", at("PyInstanceObject", "in_class"), before=V36),
    Field("function_code", at(FUNCTION, "func_code")),
    Field("function_closure", at(FUNCTION, "func_closure")),
    Field("function_qualname", at(FUNCTION, "func_qualname"), V36),
    Field("tuple_items", at("PyTupleObject", "ob_item"), table="tuple_object.ob_item"),
    Field("long_size", at("PyVarObject", "ob_size"), before=V312),
    Field("long_size", at("PyLongObject", "long_value.lv_tag"), V312, table="long_object.lv_tag"),
    Field("long_tag_bits", "_PyLong_NON_SIZE_BITS", V312),
    Field("long_digits", at("PyLongObject", "ob_digit"), before=V312),
    Field("long_digits", at("PyLongObject", "long_value.ob_digit"), V312,
          table="long_object.ob_digit"),
    Field("dict_mask", at("PyDictObject", "ma_mask"), before=V36),
    Field("dict_table", at("PyDictObject", "ma_table"), before=V36),
    Field("dict_values", at("PyDictObject", "ma_values"), V36, table="dict_object.ma_values"),
    Field("keys_count", at(KEYS, "dk_nentries"), V36),
    Field("values_items", at("PyDictValues", "values"), V311),
    Field("managed_dict", "BEFORE(_PyObject_ManagedDictPointer)", V311, V312),
    Field("managed_dict", "BEFORE(_PyObject_DictOrValuesPointer)", V312, V313),
    Field("managed_dict", "-MANAGED_DICT_OFFSET", V313),
    Field("managed_values", "BEFORE(_PyObject_ValuesPointer)", V311, V312),
    Field("managed_values", "BEFORE(_PyObject_DictOrValuesPointer)", V312, V313),
    Field("values_valid", at("PyDictValues", "valid"), V313),
]

RUNTIME, GIL, GC = "_PyRuntimeState", "struct _gil_runtime_state", "struct _gc_runtime_state"

ACTIVITY = [
    Field("runtime_gil", at(RUNTIME, "ceval.gil"), V37, V312),
    Field("interpreter_gil", at(INTERPRETER, "ceval.gil"), V312,
          table="interpreter_state.ceval_gil"),
    Field("gil_bytes", f"sizeof({GIL})", V37),
    Field("gil_locked", at(GIL, "locked"), V37),
    Field("gil_holder", at(GIL, "last_holder"), V37),
    Field("gil_condition", at(GIL, "cond"), V37),
    Field("runtime_gc", at(RUNTIME, "gc"), V37, V39),
    Field("interpreter_gc", at(INTERPRETER, "gc"), V39, table="interpreter_state.gc"),
    Field("gc_collecting", at(GC, "collecting"), V37, table="gc.collecting"),
    Field("gc_frame", at(GC, "frame"), V315, table="gc.frame"),
    Field("interpreter_stopper", at(INTERPRETER, "stoptheworld.requester"), V313,
          free_threaded=True),
    Field("interpreter_code_counter", at(INTERPRETER, "func_state.next_version"), V313, V314),
    Field("interpreter_code_counter", at(INTERPRETER, "_code_object_generation"), V314,
          table="interpreter_state.code_object_generation"),
]

GENERATOR, THREAD_IMPL = "PyGenObject", "_PyThreadStateImpl"

INSPECTION = [
    Field("thread_native_id", at(THREAD, "native_thread_id"), V311,
          table="thread_state.native_thread_id"),
    Field("thread_context", at(THREAD, "context"), V37),
    Field("thread_dict", at(THREAD, "dict"), V38, V313),
    Field("thread_public_bytes", f"sizeof({THREAD})", V313, table="thread_state.size"),
    Field("thread_loop", at(THREAD_IMPL, "asyncio_running_loop") + f" - sizeof({THREAD})", V313),
    # TaskObj is private to _asynciomodule.c. From 3.13 its flags come before its pointers.
    Field("task_waiter", "8", V313),
    Field("code_bare_name", at(CODE, "co_name"), table="code_object.name"),
    Field("code_keyword_count", at(CODE, "co_kwonlyargcount"), V36),
    Field("code_local_names", at(CODE, "co_varnames"), before=V311),
    Field("code_local_names", at(CODE, "co_localsplusnames"), V311,
          table="code_object.localsplusnames"),
    Field("code_local_kinds", at(CODE, "co_localspluskinds"), V311,
          table="code_object.localspluskinds"),
    Field("code_cell_names", at(CODE, "co_cellvars"), before=V311),
    Field("code_free_names", at(CODE, "co_freevars"), before=V311),
    Field("code_instructions", at(CODE, "co_code"), before=V311),
    Field("code_constants", at(CODE, "co_consts")),
    Field("code_names", at(CODE, "co_names"), before=V311),
    Field("code_monitor_version", at(CODE, "_co_instrumentation_version"), V313),
    Field("resume_opcode", "RESUME", V313),
    Field("function_globals", at(FUNCTION, "func_globals")),
    Field("frame_stack_pointer", at(OLD_FRAME, "f_stacktop"), before=V310),
    Field("frame_stack_pointer", at(OLD_FRAME, "f_valuestack"), V310, V311),
    Field("frame_stack_pointer", at(FRAME, "stackpointer"), V314),
    Field("frame_stack_depth", at(OLD_FRAME, "f_stackdepth"), V310, V311),
    Field("frame_stack_depth", at(FRAME, "stacktop"), V311, V314),
    Field("frame_object_frame", at(OLD_FRAME, "f_frame"), V311),
    Field("generator_frame", at(GENERATOR, "gi_frame"), before=V311),
    Field("generator_frame", at(GENERATOR, "gi_iframe"), V311),
    Field("generator_state", at(GENERATOR, "gi_frame_state"), V311),
    Field("state_finished", "FRAME_COMPLETED", V311, V315),
    Field("state_finished", "FRAME_CLEARED", V315),
    Field("state_delegating", "(uint8_t)FRAME_SUSPENDED_YIELD_FROM", V313),
    Field("float_value", at("PyFloatObject", "ob_fval"), table="float_object.ob_fval"),
    Field("list_items", at("PyListObject", "ob_item"), table="list_object.ob_item"),
    Field("set_mask", at("PySetObject", "mask")),
    Field("set_table", at("PySetObject", "table")),
    Field("weak_referent", at("PyWeakReference", "wr_object")),
    Field("unicode_data", at("PyUnicodeObject", "str"), before=V36),
    Field("gc_generations", at(GC, "YOUNGEST_GENERATION"), V38, with_gil=True),
    Field("gc_generation_bytes", "sizeof(struct gc_generation)", V38, with_gil=True),
    Field("gc_permanent", at(GC, "permanent_generation"), V38, with_gil=True),
]

LOCKS = [
    Field("code_stack_size", at(CODE, "co_stacksize"), V38),
    Field("code_slot_count", at(CODE, "co_nlocalsplus"), V311),
    Field("code_exception_table", at(CODE, "co_exceptiontable"), V311),
    Field("code_names", at(CODE, "co_names"), V38),
    Field("frame_value_stack", at(OLD_FRAME, "f_valuestack"), V38, V311),
    Field("frame_block_count", at(OLD_FRAME, "f_iblock"), V38, V311),
    Field("frame_blocks", at(OLD_FRAME, "f_blockstack"), V38, V311),
    Field("builtin_definition", at("PyCFunctionObject", "m_ml"), V38),
    Field("builtin_self", at("PyCFunctionObject", "m_self"), V38),
    Field("method_function", at("PyMethodObject", "im_func"), V38),
    Field("method_self", at("PyMethodObject", "im_self"), V38),
    Field("descriptor_definition", at("PyMethodDescrObject", "d_method"), V314),
]

RAISES = [
    Field("thread_raised", at(THREAD, "curexc_type"), before=V312),
    Field("thread_raised", at(THREAD, "current_exception"), V312),
    Field("thread_traceback", at(THREAD, "curexc_traceback"), before=V312),
    Field("exception_traceback", at("PyBaseExceptionObject", "traceback"), V312),
]

POOL = "struct pool_header"

HEAP = [replace(field, since=max(field.since, V38), with_gil=True) for field in [
    Field("object_references", at("PyObject", "ob_refcnt")),
    Field("gc_header_bytes", "sizeof(PyGC_Head)"),
    Field("gc_enabled", at(GC, "enabled")),
    Field("pre_header_flags", "Py_TPFLAGS_MANAGED_DICT", V311, V312),
    Field("pre_header_flags", "Py_TPFLAGS_PREHEADER", V312),
    Field("thread_dict", at(THREAD, "dict")),
    Field("type_static_bytes", f"sizeof({TYPE})"),
    Field("type_item_size", at(TYPE, "tp_itemsize")),
    Field("type_base", at(TYPE, "tp_base")),
    Field("type_bases", at(TYPE, "tp_bases")),
    Field("type_members", at(TYPE, "tp_members")),
    Field("type_subclasses", at(TYPE, "tp_subclasses")),
    Field("type_weak_list", at(TYPE, "tp_weaklistoffset")),
    Field("type_slots", at(HEAP_TYPE, "ht_slots")),
    Field("member_bytes", "sizeof(PyMemberDef)"),
    Field("member_kind", at("PyMemberDef", "type")),
    Field("member_offset", at("PyMemberDef", "offset")),
    Field("string_utf8_length", at("PyCompactUnicodeObject", "utf8_length")),
    Field("list_allocated", at("PyListObject", "allocated")),
    Field("dict_used", at("PyDictObject", "ma_used")),
    Field("keys_usable", at(KEYS, "dk_usable")),
    Field("values_capacity", at("PyDictValues", "capacity"), V313),
    Field("set_small_table", at("PySetObject", "smalltable")),
    Field("bytearray_allocated", at("PyByteArrayObject", "ob_alloc")),
    Field("bytearray_data", at("PyByteArrayObject", "ob_bytes")),
    Field("weak_callback", at("PyWeakReference", "wr_callback")),
    Field("function_defaults", at(FUNCTION, "func_defaults")),
    Field("frame_namespace", at(OLD_FRAME, "f_locals"), before=V311),
    Field("frame_namespace", at(FRAME, "f_locals"), V311),
    Field("frame_object_back", at(OLD_FRAME, "f_back"), V311),
    Field("frame_object_data", at(OLD_FRAME, "_f_frame_data"), V311),
    Field("pool_bytes", "POOL_SIZE"),
    Field("pool_header_bytes", f"sizeof({POOL})"),
    Field("pool_used", at(POOL, "ref.count")),
    Field("pool_size_class", at(POOL, "szidx")),
    Field("pool_next_offset", at(POOL, "nextoffset")),
    Field("pool_last_offset", at(POOL, "maxnextoffset")),
]]

GROUPS = {"walk": WALK, "objects": OBJECTS, "locks": LOCKS, "activity": ACTIVITY,
          "raises": RAISES, "inspection": INSPECTION, "heap": HEAP}

FLAGS = [
    Field("flags", "LAYOUT_MAIN_AFTER_HEAD", V37),
    Field("flags", "LAYOUT_DATA_STACK", V311),
    Field("flags", "LAYOUT_CFRAME", V311, V313),
    Field("flags", "LAYOUT_SHIM_FRAMES", V312),
    Field("flags", "LAYOUT_CODE_VERSION", V312),
    Field("flags", "LAYOUT_BYTE_STRINGS", before=V36),
    Field("flags", "LAYOUT_BARE_NAMES", before=V311),
    Field("flags", "LAYOUT_KEYS_SIZED", V36, V311),
    Field("flags", "LAYOUT_KEYS_LOG2", V311),
]

LINE_FORMATS = [
    Field("line_format", "LINE_FORMAT_LNOTAB_UNSIGNED", before=V36),
    Field("line_format", "LINE_FORMAT_LNOTAB", V36, V310),
    Field("line_format", "LINE_FORMAT_RANGES", V310, V311),
    Field("line_format", "LINE_FORMAT_LOCATIONS", V311),
]

PROBE = Path(__file__).with_name("layout_probe.c.in")


def applying(fields: list[Field], version: Version, traits: tuple[str, ...]) -> list[Field]:
    return [
        field for field in fields
        if field.since <= version < field.before
        and not (field.with_gil if "PYTHON_FREE_THREADED" in traits else field.free_threaded)
    ]


def measure(compiler: str, headers: Path, version: Version, traits: tuple[str, ...]) -> Values:
    """Every member of a row, by its designator. Nothing is run, so a cross-compiler will do."""
    expressions = {}
    for group, fields in GROUPS.items():
        for field in applying(fields, version, traits):
            expressions[f"offsets.{group}.{field.name}"] = field.expression
            if field.table and version >= V313:
                word = at("_Py_DebugOffsets", field.table) + " / 8"
                expressions[f"table_words.{group}.{field.name}"] = word
    reports = "".join(f"REPORT({value});\n" for value in expressions.values())
    macros = [f"-D{TRAIT_MACROS[trait]}=1" for trait in traits]
    assembly = subprocess.check_output(
        [compiler, "-O2", "-w", *macros, f"-I{headers}", f"-I{headers}/internal", "-S", "-o-",
         "-xc", "-"], input=PROBE.read_text().replace("@REPORTS@", reports), text=True)
    numbers = re.findall(r"^\s*measured (-?\d+)$", assembly, re.M)
    return dict(zip(expressions, map(int, numbers), strict=True))


def block(designator: str, members: list[str]) -> str:
    # A line may break between members only.
    text = ", ".join(member.replace(" = ", "~=~") for member in members)
    lines = textwrap.wrap(text, 100, initial_indent=" " * 8, subsequent_indent=" " * 8)
    return f"    .{designator} = {{\n" + "\n".join(lines).replace("~", " ") + ",\n    },\n"


def format_row(version: Version, last_patch: int | None, traits: tuple[str, ...],
               values: Values) -> str:
    flags = " | ".join(field.expression for field in applying(FLAGS, version, traits))
    line_format = applying(LINE_FORMATS, version, traits)[0].expression
    blocks = {
        "offsets.walk": [f".flags = {flags}"],
        "offsets.objects": [f".line_format = {line_format}"],
    }
    for name, value in values.items():
        designator, member = name.rsplit(".", 1)
        if value:
            blocks.setdefault(designator, []).append(f".{member} = {value}")
    return (
        f"{{\n    .version_hex = PYTHON_VERSION{version},\n"
        + ("" if last_patch is None else f"    .patch_limit = {last_patch + 1},\n")
        + f"    .traits = {' | '.join(traits) or 0},\n"
        + "".join(block(designator, members) for designator, members in blocks.items())
        + "},\n"
    )


def unpublished_differences(values: Values, others: Values) -> Values:
    """Where `others` differs, except in the offsets that _Py_DebugOffsets gives at run time."""
    return {
        name: value for name, value in others.items() if value != values.get(name)
        and not (name.startswith("offsets.") and name.replace("offsets", "table_words") in values)
    }


def measure_row(prefix: Path, version: Version, traits: tuple[str, ...]) -> Values:
    found = sorted(prefix.glob("include/python*/Python.h"))
    if not found:
        sys.exit(f"{prefix} has no Python.h; run `make pythons first-pythons` first")
    values = measure(X86_64_COMPILER, found[0].parent, version, traits)
    on_arm64 = measure(ARM64_COMPILER, found[0].parent, version, traits)
    for name, value in unpublished_differences(values, on_arm64).items():
        if not name.startswith("offsets.") or not value:
            sys.exit(f"{prefix}: a row cannot express that {name} is {value} on arm64")
        values[name.replace("offsets", "arm64_glibc")] = value
    return values


def measure_releases(prefixes: list[Path], version: Version, traits: tuple[str, ...]) -> Values:
    """The row of the first prefix, once the others are found to agree with it."""
    values = measure_row(prefixes[0], version, traits)
    for prefix in prefixes[1:]:
        others = measure_row(prefix, version, traits)
        moved = {*unpublished_differences(values, others), *values.keys() - others.keys()}
        if moved:
            sys.exit(f"{prefix.name} and {prefixes[0].name} differ in {', '.join(sorted(moved))}. "
                     "Read that from the process, or add the older to EARLY_RELEASES.")
    return values


def rows_of(prefixes: list[Path], version: Version, last_patch: int | None) -> list[str]:
    """A row for each kind of build, and for its debug variants where they differ."""
    kinds: list[tuple[str, ...]] = [(), ("PYTHON_FREE_THREADED",)] if version >= V313 else [()]
    # Py_DEBUG implied Py_TRACE_REFS before 3.8, which left the object header alone from 3.13.
    variants = ["PYTHON_DEBUG"] * (version >= V38) + ["PYTHON_TRACE_REFS"] * (version < V313)
    rows = []
    for kind in kinds:
        plain = measure_releases(prefixes, version, kind)
        rows.append(format_row(version, last_patch, kind, plain))
        for variant in variants:
            values = measure_releases(prefixes, version, (*kind, variant))
            if values != plain:
                rows.append(format_row(version, last_patch, (*kind, variant), values))
    return rows


def rows_of_version(pythons: Path, version: Version) -> list[str]:
    name = "{}.{}".format(*version)
    last_early = EARLY_RELEASES.get(version, -1)
    # This leaves out free-threaded releases, whose headers are those of the plain ones.
    patches = sorted(int(prefix.suffix[1:]) for prefix in pythons.glob(f"{name}.*[0-9]"))
    late = [pythons / f"{name}.{patch}" for patch in patches if patch > last_early]
    rows = rows_of([pythons / name, *late], version, None)
    if last_early >= 0:
        early = [pythons / f"{name}.{patch}" for patch in patches if patch < last_early]
        rows += rows_of([pythons / f"{name}.{last_early}", *early], version, last_early)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", type=Path, help="holds a prefix for each version, such as 3.12")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    for compiler in (X86_64_COMPILER, ARM64_COMPILER):
        if not shutil.which(compiler):
            sys.exit(f"{compiler} is not installed; run `make setup layouts`")
    rows = [row for version in VERSIONS for row in rows_of_version(options.pythons, version)]
    heading = "/* Generated from CPython's headers by `make layouts`. Do not edit. */\n"
    options.output.write_text(heading + "".join(rows))


if __name__ == "__main__":
    main()
