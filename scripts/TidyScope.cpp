// A plugin that keeps clang-tidy to the project's own declarations. Otherwise the first check that
// asks for a node's parent has it index all of MLIR's headers, which takes most of its time.
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {

class ScopeSetter : public ASTConsumer {
  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl *decl : group)
      // Instances of templates arrive here too, and are reached through their templates.
      if (decl->getLexicalDeclContext()->isTranslationUnit() && !isInstance(decl) &&
          !decl->getASTContext().getSourceManager().isInSystemHeader(decl->getLocation()))
        ours.push_back(decl);
    return true;
  }

  void HandleTranslationUnit(ASTContext &context) override { context.setTraversalScope(ours); }

  static bool isInstance(Decl *decl) {
    auto *function = dyn_cast<FunctionDecl>(decl);
    return function && function->isTemplateInstantiation();
  }

  std::vector<Decl *> ours;
};

class ScopeAction : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &, StringRef) override {
    return std::make_unique<ScopeSetter>();
  }
  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const FrontendPluginRegistry::Add<ScopeAction> registration("tidy-scope", "");

} // namespace
