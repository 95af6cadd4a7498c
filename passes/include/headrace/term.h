#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <headrace/attr.h>

namespace headrace {

/// One side of a rewrite rule, or a part of one: `a * b + Term::op("Relu", {a})`. It has no dtype
/// and no shape until it is matched.
class Term {
 public:
  enum class Kind : std::uint8_t { kVariable, kLiteral, kOp };
  /// By attribute, the variable that stands for its value.
  using AttrVariables = std::map<std::string, std::string>;

  /// Matches any value, and the same one wherever its name occurs.
  static Term variable(std::string name);
  /// Matches a constant with these values, whatever its dtype.
  static Term literal(const Tensor& value);
  /// A number also matches a constant that repeats it, if that broadcasts no other operand.
  template <class T>
    requires std::is_arithmetic_v<T>
  Term(T number) : Term(literal(Tensor::scalar(number))) {}
  /// An attribute that is not named must have its default. Throws if there is no such op.
  static Term op(std::string op, std::vector<Term> operands, Attrs attrs = {},
                 AttrVariables attr_variables = {});

  /// Another output of the same op.
  Term operator[](int port) const;

  Kind kind() const { return data_->kind; }
  /// Of the variable or the op.
  const std::string& name() const { return data_->name; }
  const Tensor& value() const { return data_->value; }
  const std::vector<Term>& operands() const { return data_->operands; }
  const Attrs& attrs() const { return data_->attrs; }
  const AttrVariables& attr_variables() const { return data_->attr_variables; }
  int port() const { return port_; }
  /// The same for all copies of a term, and for all outputs of its op.
  const void* identity() const { return data_.get(); }

  friend Term operator+(const Term& a, const Term& b) { return op("AddV2", {a, b}); }
  friend Term operator-(const Term& a, const Term& b) { return op("Sub", {a, b}); }
  friend Term operator*(const Term& a, const Term& b) { return op("Mul", {a, b}); }
  /// Of floats only. `Term::op("Div", ...)` takes integers too.
  friend Term operator/(const Term& a, const Term& b) { return op("RealDiv", {a, b}); }
  friend Term operator-(const Term& x) { return op("Neg", {x}); }

 private:
  struct Data {
    Kind kind;
    std::string name = {};
    Tensor value = {};
    std::vector<Term> operands = {};
    Attrs attrs = {};
    AttrVariables attr_variables = {};
  };
  explicit Term(Data data);

  std::shared_ptr<const Data> data_;
  int port_ = 0;
};

/// "AddV2(Mul(a, b), 1)".
std::string to_string(const Term& term);

}  // namespace headrace
