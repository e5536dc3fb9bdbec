#include "tools/session/Model.h"

#include "format/FileHeader.h"
#include "tools/parameters/Archive.h"
#include "tools/support/Error.h"
#include "tools/support/OutputFile.h"
#include "tools/support/ProgressLine.h"
#include "tools/support/Text.h"

#include <filesystem>
#include <fstream>

namespace tensmith::tools {
namespace {

/// True of a damaged module too, so that the loader is the one to say what is wrong with it.
bool isModule(const std::string &path) {
  // The rest of the magic is there to be changed by a transfer in text mode.
  return startsWith(path, {kModuleMagic.data(), 4}) || path.ends_with(".tsm") ||
         path.ends_with(".vmfb");
}

bool hasCompileFlags(const CompileOptions &options) {
  return options.targets != CompileOptions().targets || !options.inputShapes.empty() ||
         !options.dumpDirectories.empty() || options.precision != ElementType::F32 ||
         !options.importParameters.empty() || !options.kernelFiles.empty() || options.allowsTf32 ||
         options.exactIntegers || options.loader != CompileOptions().loader ||
         options.tuner.choose || options.checksMemory || options.bindsByAddress;
}

void writeExported(ArchiveWriter &archive, std::span<const ExportedParameter> parameters) {
  Entries entries;
  for (const ExportedParameter &parameter : parameters)
    recordType(entries.emplace_back(
        Entry{.name = parameter.name,
              .bytes = parameter.bytes.size(),
              .stored = parameter.bytes,
              .shape = {&runtime::storedTypeOf(parameter.type), parameter.shape}}));
  archive.write(entries);
}

/// The static loader's two files.
class StaticFiles {
public:
  explicit StaticFiles(const std::string &objectPath)
      : paths{objectPath, headerPathOf(objectPath)}, object(paths[0]), header(paths[1]) {}

  /// The object's name, as a C identifier.
  std::string prefix() const {
    std::string name = std::filesystem::path(paths[0]).stem();
    std::ranges::replace_if(name, [](unsigned char letter) { return !std::isalnum(letter); }, '_');
    return std::isalpha(name.front()) ? name : "model_" + name;
  }

  void write(std::span<const std::byte> objectBytes, std::string_view headerText) {
    object.write(objectBytes);
    header.write(headerText);
  }

  void commit() {
    header.commit();
    object.commit();
  }

  const std::array<std::string, 2> paths;

private:
  static std::string headerPathOf(std::filesystem::path path) {
    if (std::string extension = lowercase(path.extension().string());
        extension != ".o" && extension != ".obj")
      fail<UsageError>("{}: the static loader writes an object file, whose name must end in .o",
                       path.string());
    return path.replace_extension(".h");
  }

  OutputFile object, header;
};

} // namespace

bool startsWith(const std::string &path, std::string_view magic) {
  std::error_code ignored;
  std::string head(magic.size(), '\0');
  if (std::filesystem::is_regular_file(path, ignored))
    std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return head == magic;
}

void compileToFile(const ModelOptions &options, const std::string &outputPath) {
  if (!options.compiler)
    fail("{}: not a module, and this tool has no compiler; use `tensmith compile` first",
         options.path);
  if (isModule(options.path))
    fail("{}: this is a compiled module already; compile the model that it came from",
         options.path);
  CompileOptions compile = options.compile;
  std::vector<std::string> outputs = {outputPath, options.exportTo.path};
  std::optional<StaticFiles> linked;
  if (compile.loader == CompileOptions::Loader::Static) {
    std::ranges::copy(linked.emplace(options.objectPath).paths, std::back_inserter(outputs));
    compile.staticPrefix = linked->prefix();
    compile.exportStatic = std::bind_front(&StaticFiles::write, &*linked);
  }
  compile.onRead = [&](const std::string &input) {
    for (const std::string &output : outputs)
      requireDifferentFiles(output, input);
  };
  compile.onRead(options.path);
  for (size_t n = 1; n < outputs.size(); ++n)
    for (size_t earlier = 0; earlier < n; ++earlier)
      requireDifferentFiles(outputs[n], outputs[earlier]);

  std::optional<OutputFile> file;
  if (!linked || !outputPath.empty())
    file.emplace(outputPath);
  ProgressLine progress;
  compile.progress = std::bind_front(&ProgressLine::update, &progress);
  std::optional<ArchiveWriter> archive;
  if (const std::string &path = options.exportTo.path; !path.empty()) {
    compile.exportScope = options.exportTo.scope;
    compile.exportParameters = std::bind_front(writeExported, std::ref(archive.emplace(path)));
  }
  options.compiler(options.path, compile, [&](auto bytes) {
    if (file)
      file->write(bytes);
  });
  if (archive)
    archive->commit();
  if (linked)
    linked->commit();
  if (file)
    file->commit();
}

LoadedModule::LoadedModule(const ModelOptions &options) {
  tensmith_module *loaded = nullptr;
  // The loader also says why a file cannot be opened.
  if (options.isCompiled || isModule(options.path) ||
      (!options.compiler && !std::ifstream(options.path))) {
    if (options.compile.excerpt)
      fail<UsageError>("{} is compiled already; verify needs the model that it came from",
                       options.path);
    if (hasCompileFlags(options.compile))
      fail<UsageError>("{} is compiled already; the flags for compiling apply to a model",
                       options.path);
    check(tensmith_module_load_file(options.path.c_str(), &loaded));
  } else {
    compileToFile(options, compiled.emplace().path());
    std::span<const std::byte> bytes = compiled->contents();
    check(tensmith_module_load_memory(bytes.data(), bytes.size(), &loaded));
  }
  module.reset(loaded);
}

} // namespace tensmith::tools
