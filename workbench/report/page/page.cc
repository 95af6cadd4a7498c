#include "workbench/report/page/page.h"

#include "workbench/report/page/assets.h"
#include "workbench/report/svg.h"
#include "workbench/report/tables.h"

namespace headrace::workbench {
namespace {

/// Without a "<", no name can end the script element that holds it.
std::string script_safe(const Json& data) {
  std::string text;
  for (const char c : json_text(data)) text += c == '<' ? "\\u003c" : std::string(1, c);
  return text;
}

std::string scripts_html(const Json& data) {
  return fmt::format(
      "<noscript>The graphs are drawn by a script.</noscript>\n"
      "<details class=\"notices\"><summary>Laid out by dagre: licences</summary><pre>{}</pre>"
      "</details>\n<script type=\"application/json\" id=\"data\">{}</script>\n"
      "<script>{}</script>\n<script>{}</script>\n",
      escape_html(kLayoutNotices), script_safe(data), kLayoutScript, kPageScript);
}

/// A name from a file may be any bytes. Those that are no UTF-8 become U+FFFD.
std::string as_utf8(const std::string& text) { return Json::parse(json_text(text)); }

}  // namespace

std::string html_page(std::string_view title, const std::string& body, const Json& data) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
      "<title>{}</title><style>{}</style></head>\n<body>{}{}</body></html>\n",
      title, kPageStyle, as_utf8(body), data.is_null() ? "" : scripts_html(data));
}

}  // namespace headrace::workbench
