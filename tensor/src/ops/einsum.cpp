#include <algorithm>
#include <array>

#include "kindling/detail/building_blocks.hpp"

namespace kindling::detail {
namespace {

/// A tensor with a label for each axis. The axes under an ellipsis are labelled with digits, '0' being the last.
struct Term {
  Value tensor;
  std::string labels;

  std::int64_t size(char label) const { return tensor.shape[static_cast<std::int64_t>(labels.find(label))]; }
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

template <class Predicate>
std::string only(std::string labels, Predicate keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

/// The labels of one subscript, with its ellipsis, if any, spelled out over `broadcast_axes` axes.
std::string spell_out(std::string_view equation, std::string labels, int broadcast_axes) {
  const std::size_t ellipsis = labels.find("...");
  if (ellipsis != std::string::npos) labels.erase(ellipsis, 3);
  for (const char label : labels) {
    if ((label | 0x20) < 'a' || (label | 0x20) > 'z') fail("einsum", "cannot read '", label, "' in \"", equation, '"');
  }
  for (int axis = 0; ellipsis != std::string::npos && axis < broadcast_axes; ++axis) {
    labels.insert(ellipsis, 1, static_cast<char>('0' + axis));
  }
  return labels;
}

/// The term's axes in the order of `groups`, with each group merged into one axis.
Value arranged(const Term& term, std::initializer_list<std::string_view> groups) {
  Shape order;
  Shape merged;
  for (const std::string_view group : groups) {
    merged.push_back(1);
    for (const char label : group) {
      order.push_back(static_cast<std::int64_t>(term.labels.find(label)));
      merged[-1] *= term.size(label);
    }
  }
  return reshape(permute(term.tensor, order), merged);
}

/// Takes the diagonal wherever a label is repeated.
Term without_repeats(Term term) {
  for (int second = 1; second < std::ssize(term.labels); ++second) {
    const char label = term.labels[second];
    const int first = static_cast<int>(term.labels.find(label));
    if (first == second) continue;
    const std::int64_t size = term.tensor.shape[first];
    if (size != term.tensor.shape[second])
      fail("einsum", "the axes labelled '", label, "' differ in ", term.tensor.shape);
    const Value square = flatten(move_axis(term.tensor, second, first + 1), first, first + 1);
    term.tensor = slice(square, region_along(square.shape, first, 0, size, size + 1));
    term.labels.erase(second--, 1);
  }
  return term;
}

/// Sums over the labels that are not `needed`.
Term summed(const Term& term, std::string_view needed) {
  Axes axes;
  for (int axis = 0; axis < std::ssize(term.labels); ++axis) {
    if (!has(needed, term.labels[axis])) axes.push_back(axis);
  }
  if (axes.empty()) return term;
  return {cast(reduce(OpId::sum, term.tensor, axes, false), term.tensor.dtype),
          only(term.labels, [&](char label) { return has(needed, label); })};
}

/// Multiplies two terms, and sums over the labels that are not `needed`, as one batch of matrix products.
Term contracted(const Term& first, const Term& second, const std::string& needed) {
  const Term a = summed(first, needed + second.labels);
  const Term b = summed(second, needed + first.labels);
  const std::string batch = only(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
  const std::string inner = only(a.labels, [&](char label) { return !has(needed, label); });
  const std::string rows = only(a.labels, [&](char label) { return !has(b.labels, label); });
  const std::string columns = only(b.labels, [&](char label) { return !has(a.labels, label); });
  Shape shape;
  for (const char label : batch + rows) shape.push_back(a.size(label));
  for (const char label : columns) shape.push_back(b.size(label));
  const Value product = matmul(arranged(a, {batch, rows, inner}), arranged(b, {batch, inner, columns}));
  return {reshape(product, shape), batch + rows + columns};
}

/// Expands the axes of size 1 whose labels are larger elsewhere.
void broadcast(std::vector<Term>& terms) {
  std::array<std::int64_t, 128> sizes;
  sizes.fill(1);
  for (const Term& term : terms) {
    for (const char label : term.labels) {
      std::int64_t& size = sizes[static_cast<unsigned char>(label)];
      if (size != 1 && term.size(label) != 1 && size != term.size(label)) {
        fail("einsum", "the axis ", label <= '9' ? std::string("under ...") : concat("labelled '", label, "'"),
             " has size ", size, " in one operand and ", term.size(label), " in another");
      }
      if (size == 1) size = term.size(label);
    }
  }
  for (Term& term : terms) {
    Shape shape;
    for (const char label : term.labels) shape.push_back(sizes[static_cast<unsigned char>(label)]);
    if (shape != term.tensor.shape) term.tensor = expand(term.tensor, shape);
  }
}

}  // namespace

Value einsum(std::string_view equation, std::vector<Value> operands) {
  operands.size() > 1 ? promote_for_product("einsum", operands) : promote_all("einsum", operands);
  const std::string text = only(std::string(equation), [](char letter) { return letter != ' '; });
  const std::size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow) + ",";
  if (std::ranges::count(left, ',') != std::ssize(operands)) {
    fail("einsum", '"', equation, "\" has ", std::ranges::count(left, ','), " operands, and got ", operands.size());
  }

  std::vector<Term> terms;
  std::string all;
  int broadcast_axes = 0;
  for (std::size_t start = 0; const Value& operand : operands) {
    const std::string subscript = left.substr(start, left.find(',', start) - start);
    start += subscript.size() + 1;
    const int spare = operand.rank() - static_cast<int>(spell_out(equation, subscript, 0).size());
    const std::string labels = spell_out(equation, subscript, spare);
    if (std::ssize(labels) != operand.rank()) fail("einsum", '"', subscript, "\" does not fit shape ", operand.shape);
    broadcast_axes = std::max(broadcast_axes, spare);
    all += labels;
    terms.push_back(without_repeats({operand, labels}));
  }
  broadcast(terms);

  std::string once = only(all, [&](char label) { return label > '9' && std::ranges::count(all, label) == 1; });
  std::ranges::sort(once);
  const std::string output =
      spell_out(equation, arrow == std::string::npos ? "..." + once : text.substr(arrow + 2), broadcast_axes);
  for (const char label : output) {
    if (!has(all, label) || std::ranges::count(output, label) > 1) {
      fail("einsum", "the output label '", label, "' of \"", equation, "\" must stand there once, and in an operand");
    }
  }

  Term result = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) {
    std::string needed = output;
    for (std::size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contracted(result, terms[i], needed);
  }
  result = summed(result, output);
  Shape order;
  for (const char label : output) order.push_back(static_cast<std::int64_t>(result.labels.find(label)));
  return permute(result.tensor, order);
}

}  // namespace kindling::detail
