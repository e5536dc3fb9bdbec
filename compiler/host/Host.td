// The host program: what the runtime's VM does to run a model.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "host";
  let cppNamespace = "::tensmith::host";
  let summary = "Buffers and kernel launches";
  let description = [{
    A host program is `func` functions of these ops, `arith` on i64 and i1, and `cf` branches. An
    entry function takes one buffer for each input and then one i64 for each symbol of its
    signature, and returns nothing. A function with no body is an import. Launches, copies and
    loads take effect in program order.
  }];
  let useDefaultTypePrinterParser = 1;
}

def Host_BufferType : TypeDef<Host_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "untyped device memory";
}

class Host_Op<string mnemonic, list<Trait> traits = []> : Op<Host_Dialect, mnemonic, traits>;

def Host_ConstantOp : Host_Op<"constant", [Pure]> {
  let summary = "Read-only data stored in the module";
  let description = [{
    The value is dense, a splat or a `dense_resource`, with elements of whole bytes: booleans are
    i8. The buffer is aligned to `kBufferAlignment`.

    A resource with no data is a weight that is given when the module loads. It may be only
    element-aligned, and the function that prepares it writes to it.
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Host_BufferType:$buffer);
  let assemblyFormat = "attr-dict $value";
  let hasVerifier = 1;
}

def Host_WorkspaceOp : Host_Op<"workspace"> {
  let summary = "Temporary memory that the context keeps between calls";
  let description = [{
    Each slot is one aligned allocation that only grows. Slot 0 is the planned arena; the others
    serve sizes that are known only in mid-run. Asking for more than the slot has asked for before
    discards its contents, and buffers taken from it earlier must not be used again.
  }];
  let arguments = (ins I64Attr:$slot, I64:$bytes);
  let results = (outs Host_BufferType:$buffer);
  let assemblyFormat = "$slot `,` $bytes attr-dict";
}

def Host_GlobalOp : Host_Op<"global"> {
  let summary = "State that the context keeps between calls, and that starts as zeros";
  let description = [{
    Every function of the module gets the same buffer for one name, and must ask for the same size.
  }];
  let arguments = (ins StrAttr:$name, I64:$bytes);
  let results = (outs Host_BufferType:$buffer);
  let assemblyFormat = "$name `,` $bytes attr-dict";
}

def Host_ResultOp : Host_Op<"result"> {
  let summary = "Storage for one of the entry function's outputs";
  let description = [{
    Takes every dimension of the output, constant ones too. Each path through a call must run this
    exactly once for each output. The buffer may be the caller's, and so only element-aligned.
  }];
  let arguments = (ins I64Attr:$index, Variadic<I64>:$dims);
  let results = (outs Host_BufferType:$buffer);
  let assemblyFormat = "$index `(` $dims `)` attr-dict";
}

def Host_LaunchOp : Host_Op<"launch", [AttrSizedOperandSegments]> {
  let summary = "Runs tasks [0, tasks) of a kernel";
  let description = [{
    The kernel's i-th pointer is `buffers[i]` plus `offsets[i]` bytes. Each worker gets
    `scratchBytes` of its own. `label`, `flops` and `bytes` are only for the profiler.
  }];
  let arguments = (ins I64Attr:$kernel, I64:$tasks, I64:$scratchBytes,
                       Variadic<Host_BufferType>:$buffers, Variadic<I64>:$offsets,
                       Variadic<I64>:$scalars, StrAttr:$label, I64:$flops, I64:$bytes);
  let assemblyFormat = [{
    $kernel $label `tasks` $tasks `scratch` $scratchBytes `buffers` `(` $buffers `)`
    `offsets` `(` $offsets `)` `scalars` `(` $scalars `)` `flops` $flops `bytes` $bytes attr-dict
  }];
  let hasVerifier = 1;
}

def Host_CopyOp : Host_Op<"copy"> {
  let summary = "Copies bytes between buffers";
  let arguments = (ins Host_BufferType:$source, I64:$sourceOffset, Host_BufferType:$target,
                       I64:$targetOffset, I64:$bytes);
  let assemblyFormat = [{
    $source `[` $sourceOffset `]` `to` $target `[` $targetOffset `]` `,` $bytes attr-dict
  }];
}

def Host_LoadOp : Host_Op<"load"> {
  let summary = "Reads back one integer, `offset` bytes into a buffer";
  let description = [{
    `elementType` is an integer type of 1, 8, 16, 32 or 64 bits. i1 reads a byte as 0 or 1, unsigned
    types are extended with zeros and the others with their sign.
  }];
  let arguments = (ins Host_BufferType:$buffer, I64:$offset, TypeAttrOf<AnyInteger>:$elementType);
  let results = (outs I64:$value);
  let assemblyFormat = "$buffer `[` $offset `]` `as` $elementType attr-dict";
  let hasVerifier = 1;
}

def Host_CheckOp : Host_Op<"check"> {
  let summary = "Fails the call unless the condition holds";
  let description = [{
    Each `{}` in the message is replaced by the next of `values`, for as long as there is one.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<I64>:$values);
  let assemblyFormat = "$condition `,` $message (`,` $values^)? attr-dict";
}
