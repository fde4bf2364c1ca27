#include "lsp/outline.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "check/dependencies.h"

namespace opc::lsp {
namespace {

using Sort = Definition::Sort;
using syntax::ExprId;
using syntax::Form;
using syntax::TokenKind;

bool holds(Span span, uint32_t offset) { return span.file && span.begin <= offset && offset <= span.end; }

// Finds the definitions. The tree gives the spans of names and expressions only, so the rest comes from the tokens.
class Builder {
 public:
  Builder(const syntax::File& file, const Tokens& tokens) : file_(file), tokens_(tokens) {}

  std::vector<Definition> build(const check::Record& record) {
    findStarts();
    const std::vector<FileId>& imported = record.files.at(file_.id).imports;
    for (size_t i = 0; i < imported.size(); ++i) {
      if (imported[i]) addImport(file_.imports[i].span, imported[i], record.files.at(imported[i]));
    }
    for (const syntax::Const& each : file_.consts) addConst(each);
    for (const syntax::TypeDecl& each : file_.types) add(Sort::Set, each.name, each.doc);
    for (const syntax::Func& each : file_.funcs) addFunc(each);
    for (const syntax::Op& each : file_.ops) addOp(each);
    std::ranges::stable_sort(globals_, {}, [](const Definition& each) { return each.name.span.begin; });
    addIndices();
    return std::move(globals_);
  }

 private:
  Tokens::Index before(Span span) const { return tokens_.from(span.begin) - 1; }
  std::string spelling(ExprId expr) const { return tokens_.spelling(file_.spanOf(expr)); }
  Span firstOf(const syntax::Op& op) const {
    return op.annotations.empty() ? op.name.span : op.annotations[0].name.span;
  }

  // Where declarations begin, so that an unfinished one ends there.
  void findStarts() {
    const auto addBefore = [&](Span span) { starts_.push_back(tokens_[before(span)].begin); };
    for (const auto& each : file_.imports) addBefore(each.span);
    for (const auto& each : file_.types) addBefore(each.name.span);
    for (const auto& each : file_.funcs) addBefore(each.name.span);
    for (const auto& each : file_.ops) addBefore(firstOf(each));
    for (const auto& each : file_.assertions) addBefore(file_.spanOf(each.condition));
    for (const auto& each : file_.consts) {
      Tokens::Index keyword = before(each.name.span);
      if (tokens_.is(keyword, TokenKind::LeftParen)) --keyword;
      if (tokens_.textOf(keyword) == "const") starts_.push_back(tokens_[keyword].begin);
      constNames_.insert(each.name.text);
    }
    std::ranges::sort(starts_);
  }

  void addImport(Span path, FileId imported, const check::Record::File& other) {
    const std::string& name = other.package->name;
    globals_.push_back({.sort = Sort::Import,
                        .name = {name, path},
                        .whole = tokens_.spanOf(before(path)).through(path),
                        .declaration = "package " + name,
                        .doc = other.syntax->doc,
                        .imported = imported});
  }

  void addConst(const syntax::Const& written) {
    Definition constant{Sort::Const, written.name, written.name.span, fmt::format("const {}", written.name.text),
                        written.doc};
    if (written.type) constant.declaration += ' ' + spelling(written.type);
    if (written.value && file_[written.value].form != Form::Invalid) {
      constant.declaration += " = " + spelling(written.value);
      constant.whole.end = std::max(constant.whole.end, file_[written.value].end);
    }
    globals_.push_back(std::move(constant));
  }

  // A declaration that starts with a keyword and its name.
  Definition& add(Sort sort, syntax::Identifier name, Span doc, bool broken = false) {
    const auto next = std::ranges::upper_bound(starts_, name.span.begin);
    const uint32_t limit = next != starts_.end() ? *next : static_cast<uint32_t>(file_.text.size());
    const Tokens::Index first = before(name.span);
    const Tokens::Index last = std::max(first + 1, tokens_.endOfLine(first, limit));
    Tokens::Index headEnd = first + 1;
    const auto opensBody = [&](Tokens::Index i) {
      return tokens_.is(i, TokenKind::LeftBrace) && tokens_.openerAround(i) == tokens_.openerAround(first);
    };
    while (headEnd < last && !opensBody(headEnd + 1)) ++headEnd;
    const Span whole = tokens_.spanOf(first).through(tokens_.spanOf(last));
    return globals_.emplace_back(Definition{.sort = sort,
                                            .name = name,
                                            .whole = whole,
                                            .declaration = tokens_.spelling(whole.through(tokens_.spanOf(headEnd))),
                                            .doc = doc,
                                            .visible = {file_.id, whole.begin, broken ? limit : whole.end},
                                            .broken = broken});
  }

  static void addMember(Definition& owner, Sort sort, syntax::Identifier name, uint32_t end, std::string declaration,
                        Span doc = {}) {
    const Span whole{name.span.file, name.span.begin, std::max(name.span.end, end)};
    owner.locals.push_back({sort, name, whole, std::move(declaration), doc, owner.visible});
  }

  void addTypeParameters(Definition& owner, const std::vector<syntax::TypeParameter>& parameters) const {
    for (const auto& [name, variadic, set, defaultType, doc] : parameters) {
      const Span rest = file_.spanOf(set).through(file_.spanOf(defaultType ? defaultType : set));
      addMember(owner, Sort::Type, name, rest.end,
                fmt::format("{} {}{}", name.text, variadic ? "..." : "", tokens_.spelling(rest)), doc);
    }
  }

  void addFunc(const syntax::Func& func) {
    Definition& owner = add(Sort::Func, func.name, func.doc, func.broken);
    addTypeParameters(owner, func.typeParameters);
    for (const auto& [name, type] : func.parameters) {
      addMember(owner, Sort::Parameter, name, file_[type].end, fmt::format("{} {}", name.text, spelling(type)));
    }
    addBindings(owner, func.body);
  }

  void addArgument(Definition& owner, Sort sort, const syntax::Argument& argument) const {
    Span type = file_.spanOf(argument.type);
    if (argument.length) type.begin = tokens_[before(file_.spanOf(argument.length))].begin;
    if (argument.shape) type.end = argument.shape->span.end;
    addMember(owner, sort, argument.name, type.end,
              fmt::format("{}{} {}{}", argument.ref ? "ref " : "", argument.name.text, tokens_.spelling(type),
                          argument.optional ? " = nil" : ""),
              argument.doc);
  }

  void addOp(const syntax::Op& op) {
    Definition& owner = add(Sort::Op, op.name, op.doc, op.broken);
    owner.whole.begin = tokens_[before(firstOf(op))].begin;
    addTypeParameters(owner, op.typeParameters);
    for (const syntax::Argument& input : op.inputs) addArgument(owner, Sort::Input, input);
    for (const syntax::Argument& output : op.outputs) addArgument(owner, Sort::Output, output);
    for (const syntax::Attribute& attribute : op.attributes) {
      const Tokens::Index keyword = before(attribute.name.span);
      const Span line = tokens_.spanOf(keyword).through(tokens_.spanOf(tokens_.endOfLine(keyword, owner.visible.end)));
      const Sort sort = file_.textOf(attribute.type) == "type" ? Sort::Type : Sort::Attribute;
      addMember(owner, sort, attribute.name, line.end, tokens_.spelling(line), attribute.doc);
    }
    for (const auto& [name, value, doc] : op.sizes)
      addMember(owner, Sort::Size, name, file_[value].end, fmt::format("size {} = {}", name.text, spelling(value)),
                doc);
    addSizes(owner, op);
    addBindings(owner, op.body);
  }

  // A new name binds where it first stands alone in an input, or else in a multiple or an offset.
  void addSizes(Definition& owner, const syntax::Op& op) const {
    std::unordered_set<std::string_view> taken;
    for (const Definition& member : owner.locals) taken.insert(member.name.text);
    for (const bool alone : {true, false}) {
      for (const syntax::Argument& input : op.inputs) {
        for (const syntax::Dimension& dimension : input.shape.value_or(syntax::Shape{}).dimensions) {
          if ((file_[dimension.size].form == Form::Name) != alone || (!alone && dimension.run)) continue;
          for (const ExprId size : check::linearNames(file_, dimension.size)) {
            const syntax::Identifier name = file_.identifierOf(size);
            if (constNames_.contains(name.text) || !taken.insert(name.text).second) continue;
            addMember(owner, Sort::Size, name, name.span.end,
                      fmt::format("{}{}", name.text, dimension.run ? "..." : ""));
          }
        }
      }
    }
  }

  void addBindings(Definition& owner, const syntax::Block& block) const {
    for (const syntax::Statement& statement : block) {
      for (const syntax::Branch& branch : statement.branches) addBindings(owner, branch.body);
      if (statement.form == syntax::Statement::Form::For) {
        const Span loop = file_.spanOf(statement.targets[0]).through(file_.spanOf(statement.values[0]));
        owner.locals.push_back({Sort::Index,
                                file_.identifierOf(statement.targets[0]),
                                loop,
                                "for " + tokens_.spelling(loop),
                                {},
                                {file_.id, loop.end + 1, statement.span.end}});
        continue;
      }
      if (!statement.declares()) continue;
      const Tokens::Index closer = tokens_.partnerOf(tokens_.openerAround(tokens_.from(statement.span.begin)));
      const Span rest{file_.id, statement.span.end + 1, std::min(tokens_[closer].begin, owner.visible.end)};
      for (const ExprId target : statement.targets) {
        if (file_[target].form != Form::Name) continue;
        const syntax::Identifier name = file_.identifierOf(target);
        owner.locals.push_back({Sort::Binding, name, statement.span, tokens_.spelling(statement.span), {}, rest});
      }
    }
  }

  // An index or a bound name is visible in the element and after its own clause.
  void addIndices() {
    std::vector<Definition*> owners;
    for (Definition& global : globals_) {
      if (global.sort == Sort::Op || global.sort == Sort::Func) owners.push_back(&global);
    }
    for (ExprId expr{0}; expr.index < file_.exprs.size(); ++expr.index) {
      if (file_[expr].form != Form::Builder && file_[expr].form != Form::Generator) continue;
      const auto next =
          std::ranges::upper_bound(owners, file_[expr].begin, {}, [](auto* op) { return op->whole.begin; });
      if (next == owners.begin()) continue;
      const std::span<const ExprId> loops = file_.children(expr).subspan(1);
      for (const ExprId loop : loops) {
        if (!declaresName(file_[loop].form)) continue;
        const bool counts = file_[loop].form == Form::Loop;
        next[-1]->locals.push_back({.sort = counts ? Sort::Index : Sort::Binding,
                                    .name = file_.identifierOf(file_.children(loop)[0]),
                                    .whole = file_.spanOf(loop),
                                    .declaration = (counts ? "for " : "") + spelling(loop),
                                    .visible = file_.spanOf(expr),
                                    .hidden = file_.spanOf(loops[0]).through(file_.spanOf(loop))});
      }
    }
  }

  const syntax::File& file_;
  const Tokens& tokens_;
  std::vector<uint32_t> starts_;
  std::unordered_set<std::string_view> constNames_;
  std::vector<Definition> globals_;
};

}  // namespace

Outline::Outline(const check::Record& record, FileId id)
    : file(*record.files.at(id).syntax), tokens(file), globals_(Builder(file, tokens).build(record)) {
  for (size_t i = 0; i < globals_.size(); ++i) byName_.emplace(globals_[i].name.text, i);
  byName_.erase("_");
}

const Definition* Outline::findGlobal(std::string_view name) const {
  const auto found = byName_.find(name);
  return found != byName_.end() ? &globals_[found->second] : nullptr;
}

const Definition* Outline::ownerAt(uint32_t offset) const {
  const auto found = std::find_if(globals_.rbegin(), globals_.rend(), [&](const Definition& each) {
    return (each.sort == Sort::Func || each.sort == Sort::Op) && holds(each.visible, offset);
  });
  return found != globals_.rend() ? &*found : nullptr;
}

std::vector<const Definition*> Outline::localsAt(uint32_t offset) const {
  std::vector<const Definition*> visible;
  const Definition* owner = ownerAt(offset);
  if (owner == nullptr) return visible;
  for (const Definition& local : owner->locals) {
    if (local.name.text != "_" && holds(local.visible, offset) && !holds(local.hidden, offset))
      visible.push_back(&local);
  }
  std::ranges::stable_sort(visible, [](const Definition* a, const Definition* b) {
    return std::pair(b->visible.begin, a->visible.end) < std::pair(a->visible.begin, b->visible.end);
  });
  return visible;
}

const Definition* Outline::declaredAt(uint32_t offset) const {
  const auto among = [&](const std::vector<Definition>& all) {
    const auto found = std::ranges::find(all, offset, [](const Definition& each) { return each.name.span.begin; });
    return found != all.end() ? &*found : nullptr;
  };
  if (const Definition* global = among(globals_)) return global;
  const Definition* owner = ownerAt(offset);
  return owner != nullptr ? among(owner->locals) : nullptr;
}

const Definition* Outline::lookUp(std::string_view name, uint32_t offset, Wanted wanted) const {
  for (const Definition* local : localsAt(offset)) {
    if (local->name.text == name && (wanted == Wanted::Value || local->sort == Sort::Type)) return local;
  }
  const Definition* global = findGlobal(name);
  if (global == nullptr || global->sort != Sort::Op || wanted == Wanted::Callee) return global;
  return std::ranges::binary_search(check::predeclaredNames(), name) ? nullptr : global;
}

}  // namespace opc::lsp
