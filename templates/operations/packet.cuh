// Several neighbouring elements that move as one access of up to 16 bytes.
#pragma once

namespace tilesmith {

template <int kBytes>
struct BitsOfSize;
template <>
struct BitsOfSize<1> {
  using Type = unsigned char;
};
template <>
struct BitsOfSize<2> {
  using Type = unsigned short;
};
template <>
struct BitsOfSize<4> {
  using Type = unsigned;
};
template <>
struct BitsOfSize<8> {
  using Type = unsigned long long;
};
template <>
struct BitsOfSize<16> {
  using Type = uint4;
};
template <int kBytes>
using Bits = typename BitsOfSize<kBytes>::Type;

// It moves as plain bits: a copy of the elements themselves may be split into one access each.
template <typename Element, int kCount>
union Packet {
  using Whole = Bits<sizeof(Element) * kCount>;

  Whole whole;
  Element items[kCount];

  __device__ Packet() : whole() {}
  __device__ void load(const Element* from) { whole = *reinterpret_cast<const Whole*>(from); }
  // The compiler splits a plain assignment of a packet that was put together from its elements.
  __device__ void store(Element* to) const { __stwb(reinterpret_cast<Whole*>(to), whole); }
};

}  // namespace tilesmith
