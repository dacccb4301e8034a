// Texts that the weights were not fitted on, with tiktoken's counts.

#ifndef TESTS_ESTIMATE_SAMPLES_H_
#define TESTS_ESTIMATE_SAMPLES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace limiter {

struct Sample {
  std::string_view name;
  int64_t o200k;
  int64_t cl100k;
  std::string_view text;
};

// clang-format off
inline constexpr Sample kSamples[] = {
    {"English", 61, 61,
     R"(The ferry leaves the harbour at six each morning, unless the wind is too strong. Most passengers are on their way to work, and they spend the crossing reading the news or talking about the weather. In summer the deck fills with visitors, who bring bicycles and ask the crew when the last boat returns.)"},
    {"German", 59, 74,
     R"(Die Fähre verlässt den Hafen jeden Morgen um sechs Uhr, wenn der Wind nicht zu stark ist. Die meisten Fahrgäste sind auf dem Weg zur Arbeit und lesen während der Überfahrt die Nachrichten. Im Sommer füllt sich das Deck mit Besuchern, die ihre Fahrräder mitbringen.)"},
    {"Russian", 56, 100,
     R"(Паром выходит из гавани каждое утро в шесть часов, если ветер не слишком сильный. Большинство пассажиров едет на работу и по дороге читает новости. Летом палуба заполняется туристами, которые берут с собой велосипеды.)"},
    {"Arabic", 66, 144,
     R"(تغادر العبارة الميناء في السادسة من صباح كل يوم، ما لم تكن الرياح قوية جدا. معظم الركاب في طريقهم إلى العمل، ويقضون الرحلة في قراءة الأخبار أو الحديث عن الطقس. وفي الصيف يمتلئ السطح بالزوار الذين يحضرون دراجاتهم.)"},
    {"Hindi", 59, 193,
     R"(अगर हवा बहुत तेज़ न हो, तो नाव हर सुबह छह बजे बंदरगाह से निकलती है। ज़्यादातर यात्री काम पर जा रहे होते हैं और रास्ते में समाचार पढ़ते हैं। गर्मियों में बहुत से पर्यटक अपनी साइकिल लेकर आते हैं।)"},
    {"Chinese", 70, 112,
     R"(只要风不太大，渡船每天早上六点从港口出发。大多数乘客是去上班的，他们在船上看新闻，或者聊聊天气。到了夏天，甲板上挤满了游客，他们带着自行车，还会问船员最后一班船什么时候回来。)"},
    {"Japanese", 76, 111,
     R"(風が強すぎなければ、フェリーは毎朝六時に港を出ます。乗客の多くは仕事に向かう途中で、船の上でニュースを読んだり天気の話をしたりします。夏になると、デッキは自転車を持った観光客でいっぱいになります。)"},
    {"Korean", 73, 115,
     R"(바람이 너무 세지 않으면 여객선은 매일 아침 여섯 시에 항구를 떠납니다. 승객 대부분은 출근하는 길이며, 배 위에서 뉴스를 읽거나 날씨 이야기를 합니다. 여름에는 자전거를 가져온 관광객들로 갑판이 가득 찹니다.)"},
    {"Code", 58, 59,
     R"(def next_departure(timetable, now):
    """Returns the first crossing after now, or None."""
    later = [row for row in timetable if row.time > now]
    if not later:
        return None
    return min(later, key=lambda row: row.time)
)"},
    {"Json", 55, 54,
     R"({"route":"north","stops":[{"name":"Harbour","time":"06:00","open":true},{"name":"Island","time":"06:45","open":false}],"fare":{"adult":12.5,"child":6,"currency":"EUR"}})"},
    {"Numbers", 69, 69,
     R"(2026-03-01,412,17.25,0.031
2026-03-02,398,16.80,0.027
2026-03-03,1204,21.05,0.114
2026-03-04,87,9.40,0.002
)"},
    {"Base64", 80, 85,
     R"(q83vEjRWeJCrze8SNFZ4kP7cuph2VDIQ3q2+78r+ur4L2k9Zx1Tm0aHf5sWy8EJcVn4RgOiU7dBp6KzXtCeM3wYlNhQj2SvGA1oIrF==)"},
};
// clang-format on

inline const Sample& SampleNamed(std::string_view name) {
  return *std::ranges::find(kSamples, name, &Sample::name);
}

inline std::string Repeat(std::string_view text, size_t times) {
  std::string repeated;
  while (times-- > 0) repeated += text;
  return repeated;
}

inline double Ratio(int64_t a, int64_t b) {
  return static_cast<double>(a) / static_cast<double>(b);
}

}  // namespace limiter

#endif  // TESTS_ESTIMATE_SAMPLES_H_
